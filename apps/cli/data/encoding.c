// Bringing text files to UTF-8.
#include "cli/data/encoding.h"

#include <stdlib.h>
#include <uniconv.h>

Status utf8_open(Arena *arena, const char *path, const File **file) {
    char mark[2] = {0};
    TRY(file_open(arena, path, file));
    TRY((*file)->size < sizeof mark ? OK : file_read(*file, 0, sizeof mark, mark));
    if (memcmp(mark, "\xFF\xFE", sizeof mark) != 0 && memcmp(mark, "\xFE\xFF", sizeof mark) != 0) {
        return OK;
    }
    String bytes;
    TRY(file_read_all(arena, *file, &bytes));
    size_t size = 0;
    uint8_t *text =
        u8_conv_from_encoding("UTF-16", iconveh_error, bytes.data, bytes.size, NULL, NULL, &size);
    REQUIRE(text, RN_INVALID_ARGUMENT, "%s starts as UTF-16, but is not", path);
    arena_defer(arena, free, text);
    *file = file_from_memory(arena, path, text, size);
    return OK;
}

Status utf8_load(Arena *arena, const char *path, String *text) {
    Arena *open_file = arena_create(arena);
    const File *file = NULL;
    TRY(utf8_open(open_file, path, &file));
    TRY(file_read_all(arena, file, text));
    arena_free(open_file);
    size_t mark = utf8_mark_size(*text);
    *text = (String){text->data + mark, text->size - mark};
    return OK;
}

size_t utf8_mark_size(String text) {
    return text.size >= 3 && memcmp(text.data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

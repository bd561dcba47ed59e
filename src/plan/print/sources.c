// Joining the kernels' own source files into one text.
#include "plan/print/print.h"

#ifndef RUNNEL_MINIMAL
#define ZLIB_CONST
#include <zlib.h>
#endif

// Defines `stored` and SOURCES_SIZE: see cmake/quote_kernels.cmake.
#include "kernel_sources.def"

#ifdef RUNNEL_MINIMAL
KernelSources kernel_sources_open(Arena *arena, Isa isa) {
    return (KernelSources){stored, isa, {.arena = arena}};
}
#else
KernelSources kernel_sources_open(Arena *arena, Isa isa) {
    enum { GZIP_WINDOW = 16 + MAX_WBITS };
    char *all = NEW_ARRAY(arena, char, SOURCES_SIZE + 1);
    z_stream stream = {.next_in = (const Bytef *)stored,
                       .avail_in = sizeof stored,
                       .next_out = (Bytef *)all,
                       .avail_out = SOURCES_SIZE};
    bool is_done =
        inflateInit2(&stream, GZIP_WINDOW) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    if (!is_done) {
        status_unwind(status_out_of_memory());
    }
    return (KernelSources){all, isa, {.arena = arena}};
}
#endif

const char *kernel_source_path(KernelId kernel) {
    static const char *const paths[] = {
#define KERNEL(name, file) "kernels/" file ".c",
#include "kernels/lists/all.def"
#undef KERNEL
    };
    return paths[kernel];
}

// It ends at a form feed, or with the string.
static const char *source_text(const KernelSources *sources, String path) {
    for (const char *at = sources->all; at; at = strchr(at + 1, '\f')) {
        if (strncmp(at + 1, path.data, path.size) == 0 && at[1 + path.size] == '\n') {
            return at + path.size + 2;
        }
    }
    status_unwind(fail(RN_INTERNAL, "the source %.*s is missing", STRING_ARGS(path)));
}

static bool starts_with(const char *line, const char *prefix) {
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

// A file that was printed within an #if may be needed again, so each also has a guard.
static void print_source(Text *text, KernelSources *sources, String path, int conditions) {
    static const char include[] = "#include \"", include_back[] = "#include VEC_BACK_FILE(";
    Table *seen = &sources->seen;
    if (table_get(seen, path)) {
        return;
    }
    table_set(seen, path, conditions ? NULL : seen);
    uintmax_t guard = hash_bytes(path.data, path.size, 0);
    text_printf(text, "#ifndef SOURCE_%jX // %.*s\n#define SOURCE_%jX\n", guard, STRING_ARGS(path),
                guard);
    for (const char *line = source_text(sources, path); *line && *line != '\f';) {
        size_t length = strcspn(line, "\n");
        conditions += starts_with(line, "#if") - starts_with(line, "#endif");
        if (starts_with(line, include)) {
            const char *included = line + strlen(include);
            print_source(text, sources, (String){included, strcspn(included, "\"")}, conditions);
        } else if (starts_with(line, include_back)) {
            const char *name = line + strlen(include_back);
            const char *included =
                arena_printf(seen->arena, "kernels/vec/%s/%.*s", isa_back(sources->isa),
                             (int)strcspn(name, ")"), name);
            print_source(text, sources, string_from(included), conditions);
        } else if (!starts_with(line, "#pragma once")) {
            text_append(text, line, length);
            text_putc(text, '\n');
        }
        line += length + (line[length] == '\n');
    }
    text_puts(text, "#endif\n");
}

void print_kernel_source(Text *text, KernelSources *sources, const char *path) {
    print_source(text, sources, string_from(path), 0);
}

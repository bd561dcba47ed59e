// Runs each input that is kept in tests/fuzz/found. Its name begins with its target and a dash.
#include "../fuzz.h"

#include "base/file.h"

#include <stdio.h>

static Status replay(Arena *arena, const char *folder) {
    rn_names names;
    TRY(folder_list(arena, folder, &names));
    REQUIRE(names.count, RN_NOT_FOUND, "%s is empty", folder);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.names[i];
        String bytes;
        TRY(file_load(arena, arena_printf(arena, "%s/%s", folder, name), &bytes));
        fprintf(stderr, "%s\n", name);
        fuzz_run(fuzz_find(arena_copy(arena, name, strcspn(name, "-"))), bytes);
    }
    return OK;
}

int main(int count, char **words) {
    Arena *arena = arena_create(NULL);
    Status status = replay(arena, count > 1 ? words[1] : ".");
    if (status) {
        fprintf(stderr, "%s\n", rn_status_message(status));
    }
    arena_free(arena);
    return status != OK;
}

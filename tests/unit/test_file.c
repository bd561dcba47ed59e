// A file that changes between two reads gives a fault, and never a mixture of its versions.
#include "support/check.h"

#include "base/file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum Change { OVERWRITE, CUT, REPLACE } Change;

static rn_code read_after(Change change, char *byte) {
    char path[] = "/tmp/runnel-XXXXXX";
    int writing = mkstemp(path);
    assert_int_equal(write(writing, "old", 3), 3);
    assert_int_equal(futimens(writing, (struct timespec[]){{1}, {1}}), 0);
    Arena *arena = arena_create(NULL);
    const File *file;
    assert_ok(file_open(arena, path, &file));
    if (change == OVERWRITE) {
        assert_int_equal(pwrite(writing, "new", 3, 0), 3);
    } else if (change == CUT) {
        assert_int_equal(ftruncate(writing, 1), 0);
    } else {
        assert_ok(file_save(arena, path, string_from("new")));
    }
    Status status = file_read(file, 0, 1, byte);
    rn_code code = rn_status_code(status);
    rn_status_free(status);
    arena_free(arena);
    close(writing);
    unlink(path);
    return code;
}

static void changes_during_reading(void **state) {
    (void)state;
    char byte = 0;
    assert_int_equal(read_after(OVERWRITE, &byte), RN_IO_ERROR);
    assert_int_equal(read_after(CUT, &byte), RN_IO_ERROR);
    assert_int_equal(read_after(REPLACE, &byte), RN_OK);
    assert_int_equal(byte, 'o');
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(changes_during_reading)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

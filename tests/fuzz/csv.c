// Reads every field of a CSV file as each kind of number, and writes it back.
#include "fuzz.h"

#include "cli/data/csv.h"

#include <sys/mman.h>
#include <unistd.h>

static void close_descriptor(void *descriptor) {
    close(*(int *)descriptor);
}

static void read_field(Csv *csv, const CsvRow *row, size_t column, Text *out) {
    String field = row->fields[column];
    static const DType dtypes[] = {DT_BOOL, DT_I8, DT_I64, DT_U64, DT_F16, DT_F32, DT_F64};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        fuzz_accept(csv_read_numbers(csv, row, &column, 1, dtypes[i], &(max_align_t){0}));
    }
    if (!csv_is_number(csv, field)) {
        csv_write_text(out, field);
    }
}

Status fuzz_csv(Arena *arena, String bytes) {
    int *descriptor = NEW(arena, int);
    *descriptor = memfd_create("input", MFD_CLOEXEC);
    arena_defer(arena, close_descriptor, descriptor);
    REQUIRE(write(*descriptor, bytes.data, bytes.size) == (ssize_t)bytes.size, RN_INTERNAL,
            "the input cannot be written");
    Csv *csv;
    TRY(csv_open(arena, arena_printf(arena, "/proc/self/fd/%d", *descriptor), &csv));
    Text out = {arena};
    for (size_t count = 1; count; csv_skip(csv, count)) {
        const CsvRow *rows;
        TRY(csv_peek(csv, &rows, &count));
        for (size_t i = 0; i < count; i++) {
            for (size_t j = 0; j < rows[i].count; j++) {
                read_field(csv, &rows[i], j, &out);
            }
        }
    }
    return OK;
}

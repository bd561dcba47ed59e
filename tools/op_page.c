// Prints docs/ops.md from the tables of lowerings.
#include "lower/lowering.h"

#include <stdio.h>
#include <stdlib.h>

enum { LINE_WIDTH = 100 };

static int by_name(const void *a, const void *b) {
    return strcmp(((const Lowering *)a)->name, ((const Lowering *)b)->name);
}

static bool is_listed(const Lowering *row, const char *prefix) {
    return !row->refusal && strncmp(row->name, prefix, strlen(prefix)) == 0;
}

static void print_section(const Lowering *rows, size_t count, const char *title,
                          const char *prefix) {
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        listed += is_listed(&rows[i], prefix);
    }
    printf("\n## %s (%zu)\n\n", title, listed);
    for (size_t i = 0, column = 0; i < count; i++) {
        if (is_listed(&rows[i], prefix)) {
            const char *name = rows[i].name + strlen(prefix);
            if (column + strlen(name) + strlen(" ``") > LINE_WIDTH) {
                putchar('\n');
                column = 0;
            }
            column += (size_t)printf("%s`%s`", column ? " " : "", name);
        }
    }
    putchar('\n');
}

int main(void) {
    size_t count = 0;
    while (lowering_at(count)) {
        count++;
    }
    Lowering *rows = calloc(count + 1, sizeof *rows);
    if (!rows) {
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < count; i++) {
        rows[i] = *lowering_at(i);
    }
    qsort(rows, count, sizeof *rows, by_name);

    puts("# Supported ops\n\n"
         "`build/op_page > docs/ops.md` writes this page from the tables of lowerings.\n"
         "`runnel inspect MODEL` names whatever a model needs that is missing here.\n\n"
         "Each TensorFlow op takes the types, attributes and layouts of TensorFlow's CPU kernel, "
         "and\n"
         "NCHW as well. Axes and permutations must be constants, or follow from the shapes of "
         "inputs.\n"
         "Calls, loops, branches, TF1's frames and reference variables are supported too: passes\n"
         "take them apart, so they have no rows. `Print` and `PrintV2` print\n"
         "nothing. [The differential test](differential-test.md) compares them with "
         "TensorFlow.");
    print_section(rows, count, "TensorFlow", "tf.");
    print_section(rows, count, "LiteRT", "tfl.");
    puts("\n## Refused\n\nA signature that reaches one of these fails to load.\n\n| Op | Why "
         "|\n|---|---|");
    for (size_t i = 0; i < count; i++) {
        if (rows[i].refusal) {
            printf("| `%s` | It %s |\n", rows[i].name, rows[i].refusal);
        }
    }
    free(rows);
    return EXIT_SUCCESS;
}

// Joining the kernels' own source files into one text.
#include "plan/print/print.h"

static const struct {
    const char *path, *text;
} sources[] = {
#include "kernel_sources.def"
};

const char *kernel_source_path(KernelId kernel) {
    static const char *const paths[] = {
#define KERNEL(name, file) "kernels/" file ".c",
#include "kernels/lists/all.def"
#undef KERNEL
    };
    return paths[kernel];
}

static const char *source_text(String path) {
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (string_is(path, sources[i].path)) {
            return sources[i].text;
        }
    }
    status_unwind(fail(RN_INTERNAL, "the source %.*s is missing", STRING_ARGS(path)));
}

static bool starts_with(const char *line, const char *prefix) {
    return strncmp(line, prefix, strlen(prefix)) == 0;
}

// A file that was printed within an #if may be needed again, so each also has a guard.
static void print_source(Text *text, Table *seen, String path, int conditions) {
    static const char include[] = "#include \"";
    if (table_get(seen, path)) {
        return;
    }
    table_set(seen, path, conditions ? NULL : seen);
    uintmax_t guard = hash_bytes(path.data, path.size, 0);
    text_printf(text, "#ifndef SOURCE_%jX // %.*s\n#define SOURCE_%jX\n", guard, STRING_ARGS(path),
                guard);
    for (const char *line = source_text(path); *line;) {
        size_t length = strcspn(line, "\n");
        conditions += starts_with(line, "#if") - starts_with(line, "#endif");
        if (starts_with(line, include)) {
            const char *included = line + strlen(include);
            print_source(text, seen, (String){included, strcspn(included, "\"")}, conditions);
        } else if (!starts_with(line, "#pragma once")) {
            text_append(text, line, length);
            text_putc(text, '\n');
        }
        line += length + (line[length] == '\n');
    }
    text_puts(text, "#endif\n");
}

void print_kernel_source(Text *text, Table *seen, const char *path) {
    print_source(text, seen, string_from(path), 0);
}

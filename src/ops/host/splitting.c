// Strings to sparse tensors of tokens.
#include "ops/host/host.h"

typedef struct Splitter {
    Evaluation *e;
    String separator;
    bool is_delimiter[256];
    bool skip_empty;
    int64_t max_splits;
    StringList tokens;
} Splitter;

static void add_token(Splitter *s, String string, size_t from, size_t to) {
    ARRAY_PUSH(s->e->scratch, s->tokens, string_part(string, from, to));
}

static void split_bytes(Splitter *s, String string) {
    for (size_t i = 0; i < string.size; i++) {
        add_token(s, string, i, i + 1);
    }
}

static void split_at_any(Splitter *s, String string) {
    for (size_t i = 0, start = 0; string.size && i <= string.size; i++) {
        if (i == string.size || s->is_delimiter[(uint8_t)string.data[i]]) {
            if (i > start || !s->skip_empty) {
                add_token(s, string, start, i);
            }
            start = i + 1;
        }
    }
}

static void split_at_spaces(Splitter *s, String string) {
    size_t at = 0;
    for (int64_t splits = 0;; splits++) {
        while (at < string.size && is_ascii_space(string.data[at])) {
            at++;
        }
        if (splits == s->max_splits) {
            add_token(s, string, at, string.size);
            return;
        }
        if (at == string.size) {
            return;
        }
        size_t start = at;
        while (at < string.size && !is_ascii_space(string.data[at])) {
            at++;
        }
        add_token(s, string, start, at);
    }
}

static void split_at_separator(Splitter *s, String string) {
    size_t at = 0;
    for (int64_t splits = 0; splits != s->max_splits && at < string.size; splits++) {
        const char *found =
            memmem(string.data + at, string.size - at, s->separator.data, s->separator.size);
        if (!found) {
            break;
        }
        add_token(s, string, at, (size_t)(found - string.data));
        at = (size_t)(found - string.data) + s->separator.size;
    }
    add_token(s, string, at, string.size);
}

static Status split_rows(Splitter *s, void (*split)(Splitter *, String)) {
    Evaluation *e = s->e;
    int64_t rows = operand_count(e, 0), widest = 0;
    int64_t *ends = host_scratch(e, rows, sizeof *ends);
    for (int64_t row = 0; row < rows; row++) {
        split(s, operand_row(e, 0, row));
        ends[row] = (int64_t)s->tokens.count;
    }
    int64_t *indices = eval_result(e, 0, SHAPE((Size)s->tokens.count, 2));
    for (int64_t row = 0, start = 0; row < rows; start = ends[row++]) {
        widest = int_max(widest, ends[row] - start);
        for (int64_t i = start; i < ends[row]; i++) {
            indices[2 * i] = row;
            indices[2 * i + 1] = i - start;
        }
    }
    result_copy(e, 1, SHAPE((Size)s->tokens.count), s->tokens.at);
    result_copy(e, 2, SHAPE(2), (int64_t[]){rows, widest});
    return OK;
}

static Status eval_string_split(Evaluation *e) {
    Splitter s = {e, *operand_strings(e, 1), .skip_empty = op_bool(e->op, "skip_empty", true)};
    for (size_t i = 0; i < s.separator.size; i++) {
        s.is_delimiter[(uint8_t)s.separator.data[i]] = true;
    }
    return split_rows(&s, s.separator.size ? split_at_any : split_bytes);
}

static Status eval_string_split_v2(Evaluation *e) {
    Splitter s = {e, *operand_strings(e, 1), .max_splits = op_int(e->op, "maxsplit", -1)};
    return split_rows(&s,
                      s.separator.size || s.max_splits == 0 ? split_at_separator : split_at_spaces);
}

SIGNED_OP(string_split, OP_DYNAMIC, 2, 3,
          "input:string[?] delimiter:string[] -> i64[?,2] string[?] i64[2]");
SIGNED_OP(string_split_v2, OP_DYNAMIC, 2, 3,
          "input:string[?] sep:string[] -> i64[?,2] string[?] i64[2]");

const OpDef *const splitting_ops[] = {&string_split_op, &string_split_v2_op, NULL};

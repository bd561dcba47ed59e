// Case, length, parts and joins of strings.
#include "ops/host/utf8.h"

#include <inttypes.h>

static Status change_case(Evaluation *e, bool upper) {
    static const char *const encodings[] = {"", "utf-8", NULL};
    bool unicode = op_choice(e->op, "encoding", encodings, 0);
    String *out = e->results[0].data;
    char first = upper ? 'a' : 'A';
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        String string = operand_row(e, 0, i);
        if (unicode && !string_is_ascii(string)) {
            out[i] = utf8_change_case(e, string, upper);
            continue;
        }
        char *bytes = host_new_string(e, string.size, &out[i]);
        for (size_t j = 0; j < string.size; j++) {
            bytes[j] = (char)(string.data[j] ^ ((uint8_t)(string.data[j] - first) < 26 ? 0x20 : 0));
        }
    }
    return OK;
}

static Status eval_string_lower(Evaluation *e) {
    return change_case(e, false);
}

static Status eval_string_upper(Evaluation *e) {
    return change_case(e, true);
}

static Status eval_string_strip(Evaluation *e) {
    String *out = e->results[0].data;
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        out[i] = string_trim(operand_row(e, 0, i));
    }
    return OK;
}

static bool counts_characters(const Op *op) {
    static const char *const units[] = {"BYTE", "UTF8_CHAR", NULL};
    return op_choice(op, "unit", units, 0);
}

static int64_t length_of(String string, bool characters) {
    int64_t length = (int64_t)string.size;
    for (size_t i = 0; characters && i < string.size; i++) {
        length -= utf8_is_trail(string.data[i]);
    }
    return length;
}

static Status eval_string_length(Evaluation *e) {
    bool characters = counts_characters(e->op);
    int32_t *out = e->results[0].data;
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        out[i] = (int32_t)length_of(operand_row(e, 0, i), characters);
    }
    return OK;
}

// Moves `*at` by `steps` characters, either way; false where the string ends first.
static bool move_characters(String string, size_t *at, int64_t steps) {
    for (; steps > 0 && *at < string.size; steps--) {
        do {
            ++*at;
        } while (*at < string.size && utf8_is_trail(string.data[*at]));
    }
    for (; steps < 0 && *at > 0; steps++) {
        do {
            --*at;
        } while (*at > 0 && utf8_is_trail(string.data[*at]));
    }
    return steps == 0;
}

static Status eval_substr(Evaluation *e) {
    bool characters = counts_characters(e->op);
    const int64_t *positions = operand_ints(e, 1), *lengths = operand_ints(e, 2);
    String *out = e->results[0].data;
    bool each = e->operands[1].shape.rank > 0;
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        String string = operand_row(e, 0, i);
        int64_t position = positions[each ? i : 0], length = lengths[each ? i : 0],
                size = (int64_t)string.size;
        size_t from = position < 0 ? string.size : 0;
        bool inside = characters ? move_characters(string, &from, position)
                                 : position >= -size && position <= size;
        host_check(inside, "row %" PRId64 ": position %" PRId64 " is outside \"%s\"", i, position,
                   excerpt(string).text);
        host_check(!characters || position >= 0 || length >= 0,
                   "row %" PRId64 ": a negative position needs a length that is not negative", i);
        size_t to = string.size;
        if (!characters) {
            from += (size_t)position;
            to = length >= 0 && (size_t)length < to - from ? from + (size_t)length : to;
        } else {
            to = from;
            move_characters(string, &to, int_max(length, 0));
        }
        out[i] = string_part(string, from, to);
    }
    return OK;
}

static Status infer_substr(Inference *in) {
    host_match(in, "input:string[*] pos:I[...] len:I[...]");
    host_check(host_shape(in, 1)->rank == 0 ||
                   shape_compatible(host_shape(in, 0), host_shape(in, 1)),
               "pos must be a scalar, or have the shape of the input");
    host_set_result(in, 0, DT_STRING, *host_shape(in, 0));
    return OK;
}

static String join(Evaluation *e, const String *parts, int64_t count, String separator) {
    if (count <= 1) {
        return count ? parts[0] : (String){"", 0};
    }
    size_t size = separator.size * (size_t)(count - 1);
    for (int64_t i = 0; i < count; i++) {
        size += parts[i].size;
    }
    String joined;
    char *at = host_new_string(e, size, &joined);
    for (int64_t i = 0; i < count; i++) {
        if (i > 0) {
            copy_bytes(at, separator.data, separator.size);
            at += separator.size;
        }
        copy_bytes(at, parts[i].data, parts[i].size);
        at += parts[i].size;
    }
    return joined;
}

// join(x) {separator}: along the last axis.
static Status eval_join(Evaluation *e) {
    String separator = op_string(e->op, "separator", "");
    int64_t width = operand_dim(e, 0, -1);
    String *out = e->results[0].data;
    for (int64_t i = 0, count = tensor_count(&e->results[0]); i < count; i++) {
        out[i] = join(e, operand_strings(e, 0) + i * width, width, separator);
    }
    return OK;
}

static Status infer_unsorted_segment_join(Inference *in) {
    host_match(in, "inputs:string[*] segment_ids:I[*] num_segments:J[]");
    const Shape *inputs = host_shape(in, 0), *ids = host_shape(in, 1);
    Shape head = shape_head(inputs, int_min(ids->rank, inputs->rank));
    host_check(shape_compatible(&head, ids), "the shape of segment_ids must begin that of inputs");
    host_set_result(in, 0, DT_STRING, shape_join(host_shape_operand(in, 2), inputs, ids->rank));
    return OK;
}

static int compare_ids(const void *context, int64_t a, int64_t b) {
    const int64_t *ids = context;
    return (ids[a] > ids[b]) - (ids[a] < ids[b]);
}

static Status eval_unsorted_segment_join(Evaluation *e) {
    String separator = op_string(e->op, "separator", "");
    int64_t segments = operand_int(e, 2), count = operand_count(e, 1);
    Shape shape =
        shape_join(shape_from_ints(&segments, 1), &e->operands[0].shape, e->operands[1].shape.rank);
    String *out = result_zeros(e, 0, shape);
    int64_t width = shape_tail_count(&shape, 1);
    const int64_t *ids = operand_ints(e, 1),
                  *order = host_sorted_indices(e, count, compare_ids, ids);
    String *parts = host_scratch(e, count, sizeof *parts);
    for (int64_t start = 0, end = 0; start < count; start = end) {
        int64_t id = ids[order[start]];
        host_check(id >= 0 && id < segments, "segment id %" PRId64 " is not in [0, %" PRId64 ")",
                   id, segments);
        while (end < count && ids[order[end]] == id) {
            end++;
        }
        for (int64_t column = 0; column < width; column++) {
            // TensorFlow puts no separator after empty strings at the start.
            int64_t kept = 0;
            for (int64_t i = start; i < end; i++) {
                parts[kept] = operand_strings(e, 0)[order[i] * width + column];
                kept += kept > 0 || parts[kept].size > 0 || i + 1 == end;
            }
            out[id * width + column] = join(e, parts, kept, separator);
        }
    }
    return OK;
}

typedef struct Grams {
    String separator, left, right;
    int64_t pad_width;
    StringList parts, out;
} Grams;

// Adds every run of `width` among the tokens with `padding` pads on either side.
static void add_grams(Evaluation *e, Grams *grams, const String *tokens, int64_t count,
                      int64_t width, int64_t padding) {
    for (int64_t start = -padding; start + width <= count + padding; start++) {
        const String *parts = tokens + int_max(start, 0);
        if (start < 0 || start + width > count) {
            grams->parts.count = 0;
            for (int64_t i = start; i < start + width; i++) {
                ARRAY_PUSH(e->scratch, grams->parts,
                           i < 0       ? grams->left
                           : i < count ? tokens[i]
                                       : grams->right);
            }
            parts = grams->parts.at;
        }
        ARRAY_PUSH(e->scratch, grams->out, join(e, parts, width, grams->separator));
    }
}

static Status eval_string_ngrams(Evaluation *e) {
    enum { MAX_GRAM_WIDTH = 1024 };
    const Op *op = e->op;
    Grams grams = {op_string(op, "separator", ""), op_string(op, "left_pad", ""),
                   op_string(op, "right_pad", ""), op_int(op, "pad_width", 0)};
    const int64_t *widths = host_list_ints(op, "ngram_widths", e->scratch);
    size_t width_count = host_list_count(op, "ngram_widths");
    for (size_t i = 0; i < width_count; i++) {
        host_check(widths[i] > 0 && widths[i] <= MAX_GRAM_WIDTH,
                   "ngram_widths must be from 1 to %d", MAX_GRAM_WIDTH);
    }
    host_check(grams.pad_width <= MAX_GRAM_WIDTH, "pad_width must be at most %d", MAX_GRAM_WIDTH);
    bool preserve_short = op_bool(op, "preserve_short_sequences", false);
    int64_t tokens = operand_count(e, 0), split_count = operand_count(e, 1);
    const int64_t *splits = split_count ? operand_splits(e, 1, tokens) : NULL;
    int64_t *out_splits = NEW_ARRAY(e->scratch, int64_t, (size_t)split_count);
    for (int64_t row = 0; row + 1 < split_count && tokens > 0; row++) {
        const String *first = operand_strings(e, 0) + splits[row];
        int64_t count = splits[row + 1] - splits[row];
        for (size_t i = 0; i < width_count; i++) {
            add_grams(e, &grams, first, count, widths[i],
                      grams.pad_width < 0 ? widths[i] - 1
                                          : int_min(grams.pad_width, widths[i] - 1));
        }
        if (preserve_short && count > 0 && (int64_t)grams.out.count == out_splits[row]) {
            host_check(grams.pad_width >= 0,
                       "pad_width must not be negative where short sequences are preserved");
            add_grams(e, &grams, first, count, count + 2 * grams.pad_width, grams.pad_width);
        }
        out_splits[row + 1] = (int64_t)grams.out.count;
    }
    result_copy(e, 0, SHAPE((Size)grams.out.count), grams.out.at);
    result_ints(e, 1, SHAPE(split_count), out_splits);
    return OK;
}

SIGNED_OP(string_lower, 0, 1, 1, "input:string[...] -> string[...]");
SIGNED_OP(string_upper, 0, 1, 1, "input:string[...] -> string[...]");
SIGNED_OP(string_strip, 0, 1, 1, "input:string[...] -> string[...]");
SIGNED_OP(string_length, 0, 1, 1, "input:string[...] -> i32[...]");
HOST_OP(substr, 0, 3, 1);
SIGNED_OP(join, 0, 1, 1, "input:string[...,?] -> string[...]");
HOST_OP(unsorted_segment_join, OP_DYNAMIC, 3, 1);
SIGNED_OP(string_ngrams, OP_DYNAMIC, 2, 2, "data:string[?] data_splits:I[n] -> string[?] I[n]");

const OpDef *const strings_ops[] = {&string_lower_op,          &string_upper_op,  &string_strip_op,
                                    &string_length_op,         &substr_op,        &join_op,
                                    &unsorted_segment_join_op, &string_ngrams_op, NULL};

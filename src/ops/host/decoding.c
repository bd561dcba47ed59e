// Decoding records: Base64, raw bytes and CSV.
#include "ops/host/host.h"

#include <endian.h>
#include <inttypes.h>

static const char web_safe[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

static Status eval_encode_base64(Evaluation *e) {
    bool pad = op_bool(e->op, "pad", false);
    String *out = e->results[0].data;
    for (int64_t row = 0, rows = operand_count(e, 0); row < rows; row++) {
        String in = operand_row(e, 0, row);
        size_t digits = (in.size * 4 + 2) / 3;
        char *text = host_new_string(e, pad ? (digits + 3) / 4 * 4 : digits, &out[row]);
        for (size_t i = 0; i < out[row].size; i++) {
            size_t at = i * 6 / 8;
            unsigned pair = i < digits ? (unsigned)(uint8_t)in.data[at] << 8 |
                                             (at + 1 < in.size ? (uint8_t)in.data[at + 1] : 0)
                                       : 0;
            text[i] = i < digits ? web_safe[pair >> (10 - i * 6 % 8) & 63] : '=';
        }
    }
    return OK;
}

static Status eval_decode_base64(Evaluation *e) {
    int8_t values[256];
    memset(values, -1, sizeof values);
    for (int i = 0; i < 64; i++) {
        values[(uint8_t)web_safe[i]] = (int8_t)i;
    }
    String *out = e->results[0].data;
    for (int64_t row = 0, rows = operand_count(e, 0); row < rows; row++) {
        String in = operand_row(e, 0, row);
        for (int pads = in.size % 4 ? 0 : 2; pads > 0 && in.size && in.data[in.size - 1] == '=';
             pads--) {
            in.size--;
        }
        char *bytes = host_new_string(e, in.size * 3 / 4, &out[row]);
        int invalid = in.size % 4 == 1 ? -1 : 0;
        uint32_t bits = 0;
        for (size_t i = 0; i < in.size; i++) {
            int value = values[(uint8_t)in.data[i]];
            invalid |= value;
            bits = bits << 6 | (uint32_t)(value & 63);
            if (i % 4) {
                *bytes++ = (char)(bits >> (6 - 2 * (i % 4)));
            }
        }
        host_check(invalid >= 0, "row %" PRId64 " is not web-safe Base64: \"%s\"", row,
                   excerpt(in).text);
    }
    return OK;
}

// decode_raw(bytes, length) {out_type, little_endian}: cut or padded to `length` bytes, or where
// that is negative all of one length.
static Status infer_decode_raw(Inference *in) {
    host_match(in, "bytes:string[...] fixed_length:I[] -> _[...,?]");
    DType dtype = in->results[0].dtype = op_dtype(in->op, "out_type", DT_NONE);
    host_check(dtype_is_plain(dtype), "out_type must be a number type");
    Size length = infer_size(in, 1);
    in->results[0].shape.dims[host_shape(in, 0)->rank] =
        size_is_known(length) && length >= 0 ? length / (Size)dtype_size(dtype) : SIZE_UNKNOWN;
    return OK;
}

static Status eval_decode_raw(Evaluation *e) {
    const String *in = operand_strings(e, 0);
    DType dtype = e->results[0].dtype;
    int64_t rows = operand_count(e, 0), fixed = operand_int(e, 1);
    size_t size = dtype_size(dtype), length = fixed >= 0 ? (size_t)fixed : rows ? in[0].size : 0;
    host_check(length % size == 0, "%zu bytes are no whole number of %s", length,
               dtype_name(dtype));
    char *out =
        result_zeros(e, 0, shape_join(e->operands[0].shape, &SHAPE((Size)(length / size)), 0));
    for (int64_t row = 0; row < rows; row++) {
        host_check(fixed >= 0 || in[row].size == length,
                   "row %" PRId64 " has %zu bytes, but row 0 has %zu", row, in[row].size, length);
        copy_bytes(out + (size_t)row * length, in[row].data,
                   in[row].size < length ? in[row].size : length);
    }
    size_t total = (size_t)rows * length, unit = dtype_is_complex(dtype) ? size / 2 : size;
    bool swap = op_bool(e->op, "little_endian", true) != (htole16(1) == 1);
    for (size_t at = 0; swap && at < total; at += unit) {
        for (size_t i = at, j = at + unit - 1; i < j; i++, j--) {
            char byte = out[i];
            out[i] = out[j];
            out[j] = byte;
        }
    }
    for (size_t at = 0; dtype == DT_BOOL && at < total; at++) {
        out[at] = (char)(out[at] != 0);
    }
    return OK;
}

static Status infer_decode_csv(Inference *in) {
    host_match(in, "records:string[*]");
    host_check(in->op->result_count == in->op->operand_count - 1,
               "there must be a default for each column");
    host_check(op_string(in->op, "field_delim", ",").size == 1, "field_delim must be one byte");
    size_t selected = host_list_count(in->op, "select_cols");
    host_check(!selected || selected == (size_t)in->op->result_count,
               "select_cols must name a column for each default");
    for (int i = 0; i < in->op->result_count; i++) {
        const Type *fallback = in->operands[i + 1];
        host_check(fallback->shape.rank <= 1 && shape_count(&fallback->shape) <= 1 &&
                       fallback->dtype <= DT_STRING,
                   "default %d must hold at most one value", i);
        host_set_result(in, i, fallback->dtype, *host_shape(in, 0));
    }
    return OK;
}

typedef struct Record {
    String text;
    size_t at;
    int64_t row;
    char delimiter;
    bool quotes;
} Record;

// Moves past the field and its delimiter, or one past the end.
static String next_field(Evaluation *e, Record *r) {
    const char *data = r->text.data;
    size_t start = r->at, size = r->text.size;
    if (!r->quotes || start == size || data[start] != '"') {
        for (; r->at < size && data[r->at] != r->delimiter; r->at++) {
            host_check(data[r->at] != '\n' && data[r->at] != '\r' &&
                           !(r->quotes && data[r->at] == '"'),
                       "row %" PRId64 ": an unquoted field holds a quote or a line break", r->row);
        }
        return string_part(r->text, start, r->at++);
    }
    Text field = {.arena = e->lasting};
    for (r->at++;; r->at++) {
        host_check(r->at < size, "row %" PRId64 ": a quoted field does not end", r->row);
        if (data[r->at] == '"') {
            if (++r->at == size || data[r->at] == r->delimiter) {
                r->at++;
                return (String){text_string(&field), field.size};
            }
            host_check(data[r->at] == '"',
                       "row %" PRId64 ": a quote inside a field must be doubled", r->row);
        }
        text_putc(&field, data[r->at]);
    }
}

static void store_field(Evaluation *e, int column, int64_t row, String field, String missing) {
    const Tensor *fallback = &e->operands[column + 1];
    void *out = element_at(&e->results[column], row);
    if (field.size == 0 || string_equal(field, missing)) {
        host_check(tensor_count(fallback), "row %" PRId64 ": field %d is required, but missing",
                   row, column);
        copy_bytes(out, fallback->data, dtype_size(fallback->dtype));
    } else if (fallback->dtype == DT_STRING) {
        *(String *)out = field;
    } else {
        host_check(number_parse(field, fallback->dtype, out),
                   "row %" PRId64 ": field %d, \"%s\", is not a valid %s", row, column,
                   excerpt(field).text, dtype_name(fallback->dtype));
    }
}

static Status eval_decode_csv(Evaluation *e) {
    const Op *op = e->op;
    Record r = {.delimiter = op_string(op, "field_delim", ",").data[0],
                .quotes = op_bool(op, "use_quote_delim", true)};
    String missing = op_string(op, "na_value", "");
    const int64_t *selected =
        host_list_count(op, "select_cols") ? host_list_ints(op, "select_cols", e->scratch) : NULL;
    for (int64_t rows = operand_count(e, 0); r.row < rows; r.row++) {
        r.text = operand_strings(e, 0)[r.row];
        r.at = 0;
        int stored = 0;
        for (int64_t index = 0;
             r.text.size && r.at <= r.text.size && !(selected && stored == op->result_count);
             index++) {
            while (r.at < r.text.size && (r.text.data[r.at] == '\n' || r.text.data[r.at] == '\r')) {
                r.at++;
            }
            if (r.at == r.text.size && r.text.data[r.at - 1] != r.delimiter) {
                break;
            }
            String field = next_field(e, &r);
            if (!selected || selected[stored] == index) {
                host_check(stored < op->result_count, "row %" PRId64 " has more than %d fields",
                           r.row, stored);
                store_field(e, stored++, r.row, field, missing);
            }
        }
        host_check(stored == op->result_count, "row %" PRId64 " has %d fields, not %d", r.row,
                   stored, op->result_count);
    }
    return OK;
}

SIGNED_OP(encode_base64, 0, 1, 1, "input:string[...] -> string[...]");
SIGNED_OP(decode_base64, 0, 1, 1, "input:string[...] -> string[...]");
HOST_OP(decode_raw, OP_DYNAMIC, 2, 1);
HOST_OP(decode_csv, 0, VARIADIC, VARIADIC);

const OpDef *const decoding_ops[] = {&encode_base64_op, &decode_base64_op, &decode_raw_op,
                                     &decode_csv_op, NULL};

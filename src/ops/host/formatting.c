// Tensors to text: AsString for each element, and StringFormat for a summary.
#include "base/c_locale.h"
#include "ops/elementwise/scalar.h"
#include "ops/host/host.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FIELD = 4096 }; // of a width or precision

static Status infer_as_string(Inference *in) {
    host_match(in, "input:T[...] -> string[...]");
    const Op *op = in->op;
    DType dtype = in->operands[0]->dtype;
    bool scientific = op_bool(op, "scientific", false), shortest = op_bool(op, "shortest", false);
    int64_t precision = op_int(op, "precision", -1);
    String fill = op_string(op, "fill", "");
    REQUIRE(dtype != DT_VARIANT, RN_UNSUPPORTED, "a variant has no text");
    host_check(dtype_is_float(dtype) || dtype_is_complex(dtype) ||
                   (!scientific && !shortest && precision < 0),
               "%s takes no notation or precision", dtype_name(dtype));
    host_check(!scientific || !shortest, "scientific and shortest exclude each other");
    host_check(fill.size == 0 || (fill.size == 1 && fill.data[0] && strchr(" +-0#", fill.data[0])),
               "fill must be empty or one of ' ', '+', '-', '0' and '#'");
    host_check(precision <= MAX_FIELD && op_int(op, "width", -1) <= MAX_FIELD,
               "width and precision must be at most %d", MAX_FIELD);
    return OK;
}

// The formats are built from checked attributes alone.
typedef struct Format {
    char flag[2];
    char conversion[16];
    int width, precision;
    // For "%d", and for "%f" where a float32 times `scale` is exact as a double; else `scale` is 0.
    int places;
    double scale;
} Format;

// `rest` counts units of the last place.
static String decimal(Evaluation *e, const Format *f, uint64_t rest, bool negative) {
    char digits[24], *at = digits + sizeof digits, flag = f->flag[0];
    for (int place = 0; rest || place <= f->places; place++, rest /= 10) {
        if (place == f->places && place > 0) {
            *--at = '.';
        }
        *--at = (char)('0' + rest % 10);
    }
    size_t count = (size_t)(digits + sizeof digits - at), size = count + negative;
    size_t padding = (size_t)f->width > size ? (size_t)f->width - size : 0;
    String text;
    char *out = host_new_string(e, size + padding, &text);
    if (padding) {
        memset(out, flag == '0' ? '0' : ' ', text.size);
    }
    if (negative) {
        out[flag ? 0 : padding] = '-';
    }
    memcpy(out + negative + (flag == '-' ? 0 : padding), at, count);
    return text;
}

static String format_element(Evaluation *e, const Format *f, const Tensor *x, size_t index) {
    char text[2 * (MAX_FIELD + 320)];
    int size = 0;
    if (x->dtype == DT_BOOL) {
        return string_from(((const bool *)x->data)[index] ? "true" : "false");
    }
    if (x->dtype == DT_STRING) {
        String string = ((const String *)x->data)[index], padded;
        if (string.size >= (size_t)f->width) {
            return string;
        }
        char *bytes = memset(host_new_string(e, (size_t)f->width, &padded), ' ', (size_t)f->width);
        copy_bytes(bytes + (f->flag[0] == '-' ? 0 : padded.size - string.size), string.data,
                   string.size);
        return padded;
    }
    if (dtype_is_integer(x->dtype)) {
        int64_t value = element_get_int(x->dtype, x->data, index);
        if (f->scale) {
            bool negative = dtype_is_signed(x->dtype) && value < 0;
            return decimal(e, f, negative ? 0 - (uint64_t)value : (uint64_t)value, negative);
        }
        size = snprintf(text, sizeof text, f->conversion, f->width, -1, (long long)value);
        return host_keep(e, text, (size_t)size);
    }
    if (x->dtype == DT_F32 && f->scale) {
        float value = ((const float *)x->data)[index];
        double units = fabsf(value) * f->scale;
        if (units < 1e18) {
            return decimal(e, f, (uint64_t)llrint(units), signbit(value));
        }
    }
    locale_t previous = c_locale_enter();
    if (dtype_is_float(x->dtype)) {
        size = snprintf(text, sizeof text, f->conversion, f->width, f->precision,
                        element_get(x->dtype, x->data, index));
    } else {
        for (size_t part = 0; part < 2; part++) {
            text[size++] = part ? ',' : '(';
            size += snprintf(text + size, sizeof text - (size_t)size, f->conversion, f->width,
                             f->precision,
                             element_get(dtype_real_part(x->dtype), x->data, 2 * index + part));
        }
        text[size++] = ')';
    }
    c_locale_leave(previous);
    return host_keep(e, text, (size_t)size);
}

static Status eval_as_string(Evaluation *e) {
    const Op *op = e->op;
    const Tensor *x = &e->operands[0];
    Format f = {{op_string(op, "fill", "").data[0]},
                .width = (int)int_max(op_int(op, "width", -1), 0),
                .precision = (int)int_max(op_int(op, "precision", -1), -1)};
    const char *kind = dtype_is_signed(x->dtype)          ? "lld"
                       : dtype_is_unsigned(x->dtype)      ? "llu"
                       : op_bool(op, "shortest", false)   ? "g"
                       : op_bool(op, "scientific", false) ? "e"
                                                          : "f";
    snprintf(f.conversion, sizeof f.conversion, "%%%s*.*%s", f.flag, kind);
    enum { USUAL_PLACES = 6, EXACT_PLACES = 12 };
    f.places = kind[0] != 'f' ? 0 : f.precision < 0 ? USUAL_PLACES : f.precision;
    bool is_simple = strchr("lf", kind[0]) && strchr("0-", f.flag[0]) && f.places <= EXACT_PLACES;
    f.scale = is_simple ? pow(10, f.places) : 0;
    String *out = e->results[0].data;
    for (size_t i = 0, count = (size_t)tensor_count(x); i < count; i++) {
        out[i] = format_element(e, &f, x, i);
    }
    return OK;
}

static void append_escaped(Text *text, String string) {
    static const char special[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
    for (size_t i = 0; i < string.size; i++) {
        uint8_t byte = (uint8_t)string.data[i];
        const char *found = byte ? strchr(special, byte) : NULL;
        if (found) {
            text_printf(text, "\\%c", letters[found - special]);
        } else {
            text_printf(text, byte < ' ' || byte == 0x7f ? "\\%03o" : "%c", byte);
        }
    }
}

// Six digits (fifteen for float64) where they read back exactly, else nine (seventeen).
static void append_float(Text *text, double value, bool wide) {
    char digits[32];
    locale_t previous = c_locale_enter();
    snprintf(digits, sizeof digits, "%.*g", wide ? 15 : 6, value);
    if (wide ? strtod(digits, NULL) != value : strtof(digits, NULL) != (float)value) {
        snprintf(digits, sizeof digits, "%.*g", wide ? 17 : 9, value);
    }
    c_locale_leave(previous);
    text_puts(text, digits);
}

static void summarize(Text *text, const Tensor *x, int axis, int64_t offset, int64_t edge) {
    if (axis == x->shape.rank) {
        if (x->dtype == DT_STRING) {
            text_putc(text, '"');
            String string = ((const String *)x->data)[offset];
            if (axis) {
                append_escaped(text, string);
            } else {
                text_append(text, string.data, string.size);
            }
            text_putc(text, '"');
        } else if (dtype_is_float(x->dtype)) {
            append_float(text, element_get(x->dtype, x->data, (size_t)offset), x->dtype == DT_F64);
        } else {
            text_printf(text, x->dtype == DT_U64 ? "%" PRIu64 : "%" PRId64,
                        element_get_int(x->dtype, x->data, (size_t)offset));
        }
        return;
    }
    int64_t size = x->shape.dims[axis];
    text_putc(text, '[');
    for (int64_t i = 0; i < size; i++) {
        if (i > 0 || edge == 0) {
            for (int j = axis + 1; j < x->shape.rank; j++) {
                text_putc(text, '\n');
            }
            text_printf(text, "%*s", axis + 1 == x->shape.rank ? 1 : axis + 1, "");
        }
        if (i == edge && size > 2 * edge) {
            text_puts(text, "...");
            i = size - edge - 1;
        } else {
            summarize(text, x, axis + 1, offset * size + i, edge);
        }
    }
    text_putc(text, ']');
}

static Status infer_string_format(Inference *in) {
    for (int i = 0; i < in->op->operand_count; i++) {
        DType dtype = in->operands[i]->dtype;
        REQUIRE(dtype == DT_STRING || (dtype_is_plain(dtype) && !dtype_is_complex(dtype)),
                RN_UNSUPPORTED, "%s has no summary", dtype_name(dtype));
    }
    host_match(in, "-> string[]");
    return OK;
}

static Status eval_string_format(Evaluation *e) {
    String rest = op_string(e->op, "template", "%s"),
           placeholder = op_string(e->op, "placeholder", "%s");
    int64_t edge = int_min(op_int(e->op, "summarize", 3), MAX_ELEMENTS);
    Text text = {.arena = e->scratch};
    for (int i = 0; i <= e->op->operand_count; i++) {
        const char *found = placeholder.size
                                ? memmem(rest.data, rest.size, placeholder.data, placeholder.size)
                                : NULL;
        host_check(!found == (i == e->op->operand_count),
                   "the template must have a placeholder for each input");
        size_t size = found ? (size_t)(found - rest.data) : rest.size;
        text_append(&text, rest.data, size);
        if (found) {
            // TensorFlow shows no more at each end than there are elements, which may be none.
            int64_t count = operand_count(e, i);
            if (count || e->operands[i].dtype != DT_BOOL) { // of no bools, not even brackets
                summarize(&text, &e->operands[i], 0, 0, edge < 0 ? count : int_min(edge, count));
            }
            rest = string_part(rest, size + placeholder.size, rest.size);
        }
    }
    *(String *)e->results[0].data = host_keep(e, text.data, text.size);
    return OK;
}

HOST_OP(as_string, 0, 1, 1);
HOST_OP(string_format, 0, VARIADIC, 1);

const OpDef *const formatting_ops[] = {&as_string_op, &string_format_op, NULL};

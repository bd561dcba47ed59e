// Text to numbers.
#include "base/c_locale.h"
#include "base/decimal.h"
#include "ops/elementwise/scalar.h"
#include "ops/host/host.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static bool parse_integer(String text, DType dtype, void *out) {
    bool negative = text.data[0] == '-';
    size_t at = negative || text.data[0] == '+';
    if (at == text.size || (negative && dtype_is_unsigned(dtype))) {
        return false;
    }
    uint64_t magnitude = 0;
    for (; at < text.size; at++) {
        unsigned digit = (unsigned)(text.data[at] - '0');
        if (digit > 9 || !CHECKED_MUL(magnitude, 10, &magnitude) ||
            !CHECKED_ADD(magnitude, digit, &magnitude)) {
            return false;
        }
    }
    uint64_t largest = UINT64_MAX >> (64 - 8 * dtype_size(dtype) + dtype_is_signed(dtype));
    element_set_int(dtype, out, 0, (int64_t)(negative ? 0 - magnitude : magnitude));
    return magnitude <= largest + negative;
}

static bool parse_float(String text, DType dtype, void *out) {
    char terminated[512], *end;
    if (text.size >= sizeof terminated) {
        return false;
    }
    memcpy(terminated, text.data, text.size);
    terminated[text.size] = 0;
    Decimal number;
    const char *last = terminated + text.size;
    if (decimal_read(terminated, last, '.', &number) == last &&
        (dtype == DT_F32 ? decimal_to_float(number, out)
                         : dtype == DT_F64 && decimal_to_double(number, out))) {
        return true;
    }
    locale_t previous = c_locale_enter();
    element_set(dtype, out, 0,
                dtype == DT_F64 ? strtod(terminated, &end) : strtof(terminated, &end));
    c_locale_leave(previous);
    return end == last;
}

bool number_parse(String text, DType dtype, void *out) {
    text = string_trim(text);
    return text.size &&
           (dtype_is_integer(dtype) ? parse_integer(text, dtype, out)
                                    : dtype_is_float(dtype) && parse_float(text, dtype, out));
}

static Status infer_string_to_number(Inference *in) {
    host_match(in, "input:string[...] -> _[...]");
    DType dtype = in->results[0].dtype = op_dtype(in->op, "out_type", DT_F32);
    host_check(dtype_is_float(dtype) || dtype_is_integer(dtype), "out_type must be real");
    return OK;
}

static Status eval_string_to_number(Evaluation *e) {
    const Tensor *out = &e->results[0];
    for (int64_t i = 0, count = tensor_count(out); i < count; i++) {
        String text = operand_row(e, 0, i);
        host_check(number_parse(text, out->dtype, element_at(out, i)),
                   "row %" PRId64 ": \"%s\" is not a valid %s", i, excerpt(text).text,
                   dtype_name(out->dtype));
    }
    return OK;
}

HOST_OP(string_to_number, 0, 1, 1);

const OpDef *const numbers_ops[] = {&string_to_number_op, NULL};

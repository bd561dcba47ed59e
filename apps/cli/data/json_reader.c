// Strings, numbers and nested lists, read straight into tensors.
#include "cli/data/json_reader.h"

#include "base/decimal.h"
#include "base/notation.h"
#include "cli/data/encoding.h"
#include "cli/data/json.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_JSON_DEPTH = 64 };

JsonReader json_start(Arena *arena, String text) {
    return (JsonReader){arena, text.data, text.data + utf8_mark_size(text), text.data + text.size};
}

void json_expect_end(JsonReader *r) {
    json_peek(r);
    json_check(r, r->at == r->end, "expected the end");
}

String json_read_string(JsonReader *r) {
    json_expect(r, '"');
    const char *start = r->at;
    bool has_escapes = false;
    for (; *(r->at += strcspn(r->at, "\"\\")) == '\\' && r->at[1]; r->at += 2) {
        has_escapes = true;
    }
    json_check(r, *r->at == '"', "a string does not end");
    String string = {start, (size_t)(r->at++ - start)};
    if (!has_escapes) {
        return string;
    }
    json_error_t error;
    const json_t *value = json_load_strict(r->arena, (String){start - 1, string.size + 2}, &error);
    json_check(r, value, "%s", error.text);
    return (String){json_string_value(value), json_string_length(value)};
}

String json_read_key(JsonReader *r) {
    String key = json_read_string(r);
    json_expect(r, ':');
    return key;
}

static double read_real(JsonReader *r, const char *name) {
    Decimal number;
    double value;
    const char *end = decimal_read(r->at, r->end, '.', &number);
    if (end && decimal_to_double(number, &value)) {
        r->at = end;
        return value;
    }
    bool negative = *r->at == '-';
    const char *digits = r->at + negative;
    if (is_digit(*digits)) {
        value = strtod(r->at, (char **)&r->at);
        json_check(r, digits + strspn(digits, "0123456789.eE+-") >= r->at && is_digit(r->at[-1]),
                   "expected a decimal number for \"%s\"", name);
        return value;
    }
    r->at = digits;
    if (json_accept_word(r, "NaN")) {
        return NAN;
    }
    json_check(r, json_accept_word(r, "Infinity") || json_accept_word(r, "Inf"),
               "expected a number for \"%s\"", name);
    return negative ? -INFINITY : INFINITY;
}

// Reads on in a list of float32 for as long as it has nothing but plain numbers, and counts them.
static int64_t read_more_floats(JsonReader *r, Growing *g) {
    const char *at = r->at;
    float *first = (float *)(void *)g->data + g->count, *out = first;
    for (const float *full = first + (g->capacity - g->count); *at == ',' && out < full; out++) {
        Decimal number;
        const char *end = decimal_read(at + 1 + (at[1] == ' '), r->end, '.', &number);
        if (!end || !decimal_to_float(number, out)) {
            break;
        }
        at = end;
    }
    r->at = at;
    g->count += (size_t)(out - first);
    return out - first;
}

static void read_integer(JsonReader *r, const Growing *g, void *out) {
    bool negative = *r->at == '-', fits = true;
    const char *first = r->at += negative;
    uint64_t magnitude = 0,
             largest = UINT64_MAX >> (64 - 8 * g->element_size + dtype_is_signed(g->dtype));
    for (; is_digit(*r->at); r->at++) {
        fits = fits && !__builtin_mul_overflow(magnitude, 10, &magnitude) &&
               !__builtin_add_overflow(magnitude, *r->at - '0', &magnitude);
    }
    json_check(r, r->at > first && *r->at != '.' && (*r->at | 0x20) != 'e',
               "expected an integer for \"%s\"", g->name);
    json_check(r,
               fits && magnitude <= (!negative                   ? largest
                                     : dtype_is_signed(g->dtype) ? largest + 1
                                                                 : 0),
               "a value of \"%s\" does not fit %s", g->name, dtype_name(g->dtype));
    element_set_int(g->dtype, out, 0, (int64_t)(negative ? 0 - magnitude : magnitude));
}

bool json_is_at_base64(JsonReader r) {
    return json_accept(&r, '{') && json_peek(&r) == '"' && json_accept_word(&r, "\"b64\"");
}

static String read_bytes(JsonReader *r, const char *name) {
    if (*r->at == '"') {
        return json_read_string(r);
    }
    json_check(r, json_is_at_base64(*r), "expected a string or {\"b64\": ...} for \"%s\"", name);
    json_expect(r, '{');
    json_read_key(r);
    String bytes;
    json_check(r, base64_decode(r->arena, json_read_string(r), &bytes),
               "a value of \"%s\" is not valid Base64", name);
    json_expect(r, '}');
    return bytes;
}

static inline void read_element(JsonReader *r, Growing *g) {
    if (g->count == g->capacity) {
        char *larger = arena_buffer(r->arena, (g->capacity *= 4) * g->element_size);
        g->data = memcpy(larger, g->data, g->count * g->element_size);
    }
    void *out = g->data + g->count++ * g->element_size;
    Decimal number;
    const char *end = g->dtype == DT_F32 ? decimal_read(r->at, r->end, '.', &number) : NULL;
    if (end && decimal_to_float(number, out)) {
        r->at = end;
    } else if (dtype_is_float(g->dtype)) {
        element_set(g->dtype, out, 0, read_real(r, g->name));
    } else if (dtype_is_integer(g->dtype)) {
        read_integer(r, g, out);
    } else if (g->dtype == DT_STRING) {
        *(String *)out = read_bytes(r, g->name);
    } else {
        json_check(r, g->dtype == DT_BOOL, "\"%s\" is %s, which JSON cannot carry", g->name,
                   dtype_name(g->dtype));
        *(bool *)out = json_accept_word(r, "true");
        json_check(r, *(bool *)out || json_accept_word(r, "false"),
                   "expected true or false for \"%s\"", g->name);
    }
}

static void note_rank(JsonReader *r, Growing *g, int rank) {
    json_check(r, g->shape.rank < 0 || g->shape.rank == rank, "the lists of \"%s\" differ in depth",
               g->name);
    g->shape.rank = rank;
}

void json_read_tensor(JsonReader *r, Growing *g, int axis) {
    if (!json_accept(r, '[')) {
        note_rank(r, g, axis);
        read_element(r, g);
        return;
    }
    json_check(r, axis < MAX_RANK, "\"%s\" has more than %d axes", g->name, MAX_RANK);
    int64_t size = 0;
    for (; json_has_item(r, ']', size); size++) {
        if (json_peek(r) != '[' && g->shape.rank == axis + 1) {
            read_element(r, g);
        } else {
            json_read_tensor(r, g, axis + 1);
        }
        size += g->dtype == DT_F32 && g->shape.rank == axis + 1 ? read_more_floats(r, g) : 0;
    }
    if (size == 0) {
        note_rank(r, g, axis + 1);
    }
    json_check(r, !(g->known >> axis & 1) || g->shape.dims[axis] == size,
               "the lists of \"%s\" differ in length", g->name);
    g->known |= 1 << axis;
    g->shape.dims[axis] = size;
}

void json_skip_value(JsonReader *r, int depth) {
    json_check(r, depth < MAX_JSON_DEPTH, "values nest more than %d deep", MAX_JSON_DEPTH);
    if (json_accept(r, '[')) {
        for (int64_t i = 0; json_has_item(r, ']', i); i++) {
            json_skip_value(r, depth + 1);
        }
    } else if (json_accept(r, '{')) {
        for (int64_t i = 0; json_has_item(r, '}', i); i++) {
            json_read_key(r);
            json_skip_value(r, depth + 1);
        }
    } else if (*r->at == '"') {
        json_read_string(r);
    } else if (!json_accept_word(r, "true") && !json_accept_word(r, "false") &&
               !json_accept_word(r, "null")) {
        Decimal number;
        const char *end = decimal_read(r->at, r->end, '.', &number);
        if (end) {
            r->at = end;
        } else {
            read_real(r, "a value");
        }
    }
}

Growing json_start_tensor(JsonReader *r, const char *name, DType dtype, size_t bytes) {
    Growing g = {name, dtype, dtype_size(dtype), UNKNOWN_SHAPE, .capacity = 16 + bytes / 16};
    g.data = arena_buffer(r->arena, g.capacity * g.element_size);
    return g;
}

Tensor json_finish_tensor(JsonReader *r, const Growing *g) {
    Tensor tensor = {g->dtype, g->shape, g->data};
    json_check(r, tensor_count(&tensor) == (int64_t)g->count, "the lists of \"%s\" differ in depth",
               g->name);
    return tensor;
}

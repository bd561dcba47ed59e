// A streaming reader for request tensors: it takes bare NaN and Infinity, and allocates nothing for
// a number. The body is terminated, so a NUL ends every scan.
#include "serve/json_request.h"

#include "base/decimal.h"
#include "base/notation.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_JSON_DEPTH = 64 };

typedef struct Reader {
    Call *call;
    const char *start, *at, *end;
} Reader;

// An input whose shape shows as it is read. The rank is -1 until an element has been seen.
typedef struct Growing {
    const char *name;
    DType dtype;
    size_t element_size;
    Shape shape;
    int known;
    char *data;
    size_t count, capacity;
    int64_t rows;
} Growing;

#define json_check(r, condition, format, ...)                                                      \
    call_check(condition, "JSON at byte %td: " format,                                             \
               (r)->at - (r)->start __VA_OPT__(, ) __VA_ARGS__)

static inline char peek(Reader *r) {
    while (*r->at == ' ' || *r->at == '\n' || *r->at == '\t' || *r->at == '\r') {
        r->at++;
    }
    return *r->at;
}

static inline bool accept(Reader *r, char token) {
    bool found = peek(r) == token;
    r->at += found;
    return found;
}

static bool accept_word(Reader *r, const char *word) {
    bool found = !strncmp(r->at, word, strlen(word));
    r->at += found ? strlen(word) : 0;
    return found;
}

static void expect(Reader *r, char token) {
    json_check(r, accept(r, token), "expected '%c'", token);
}

// Whether another item follows in a list or an object whose opener has been read.
static inline bool has_item(Reader *r, char closer, int64_t index) {
    if (accept(r, closer)) {
        return false;
    }
    json_check(r, index == 0 || accept(r, ','), "expected ',' or '%c'", closer);
    return true;
}

static void release_json(void *value) {
    json_decref(value);
}

static String read_string(Reader *r) {
    expect(r, '"');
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
    json_t *value =
        json_loadb(start - 1, string.size + 2, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    json_check(r, value, "%s", error.text);
    arena_defer(r->call->arena, release_json, value);
    return (String){json_string_value(value), json_string_length(value)};
}

static String read_key(Reader *r) {
    String key = read_string(r);
    expect(r, ':');
    return key;
}

static double read_real(Reader *r, const char *name) {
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
    if (accept_word(r, "NaN")) {
        return NAN;
    }
    json_check(r, accept_word(r, "Infinity") || accept_word(r, "Inf"),
               "expected a number for \"%s\"", name);
    return negative ? -INFINITY : INFINITY;
}

// Reads on in a list of float32 for as long as it has nothing but plain numbers, and counts them.
static int64_t read_more_floats(Reader *r, Growing *g) {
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

static void read_integer(Reader *r, const Growing *g, void *out) {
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

// Whether the reader is at {"b64": ...}, which is a string and not a set of named inputs.
static bool is_at_base64(Reader r) {
    return accept(&r, '{') && peek(&r) == '"' && accept_word(&r, "\"b64\"");
}

static String read_bytes(Reader *r, const char *name) {
    if (*r->at == '"') {
        return read_string(r);
    }
    json_check(r, is_at_base64(*r), "expected a string or {\"b64\": ...} for \"%s\"", name);
    expect(r, '{');
    read_key(r);
    String bytes;
    json_check(r, base64_decode(r->call->arena, read_string(r), &bytes),
               "a value of \"%s\" is not valid Base64", name);
    expect(r, '}');
    return bytes;
}

static inline void read_element(Reader *r, Growing *g) {
    if (g->count == g->capacity) {
        char *larger = arena_buffer(r->call->arena, (g->capacity *= 4) * g->element_size);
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
        *(bool *)out = accept_word(r, "true");
        json_check(r, *(bool *)out || accept_word(r, "false"), "expected true or false for \"%s\"",
                   g->name);
    }
}

static void note_rank(Reader *r, Growing *g, int rank) {
    json_check(r, g->shape.rank < 0 || g->shape.rank == rank, "the lists of \"%s\" differ in depth",
               g->name);
    g->shape.rank = rank;
}

static void read_tensor(Reader *r, Growing *g, int axis) {
    if (!accept(r, '[')) {
        note_rank(r, g, axis);
        read_element(r, g);
        return;
    }
    json_check(r, axis < MAX_RANK, "\"%s\" has more than %d axes", g->name, MAX_RANK);
    int64_t size = 0;
    for (; has_item(r, ']', size); size++) {
        if (peek(r) != '[' && g->shape.rank == axis + 1) {
            read_element(r, g);
        } else {
            read_tensor(r, g, axis + 1);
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

static void skip_value(Reader *r, int depth) {
    json_check(r, depth < MAX_JSON_DEPTH, "values nest more than %d deep", MAX_JSON_DEPTH);
    if (accept(r, '[')) {
        for (int64_t i = 0; has_item(r, ']', i); i++) {
            skip_value(r, depth + 1);
        }
    } else if (accept(r, '{')) {
        for (int64_t i = 0; has_item(r, '}', i); i++) {
            read_key(r);
            skip_value(r, depth + 1);
        }
    } else if (*r->at == '"') {
        read_string(r);
    } else if (!accept_word(r, "true") && !accept_word(r, "false") && !accept_word(r, "null")) {
        Decimal number;
        const char *end = decimal_read(r->at, r->end, '.', &number);
        if (end) {
            r->at = end;
        } else {
            read_real(r, "a value");
        }
    }
}

// One instance, with `row` counted from 0; or with -1 the whole of "inputs".
static void read_inputs(Reader *r, Growing *inputs, int64_t row) {
    size_t count = rn_signature_input_count(r->call->signature);
    bool is_row = row >= 0;
    int64_t before = is_row ? row : 0;
    if (peek(r) != '{' || is_at_base64(*r)) {
        json_check(r, count == 1,
                   "the signature has %zu inputs, so they must be named in an object", count);
        read_tensor(r, inputs, is_row);
        inputs->rows++;
        return;
    }
    expect(r, '{');
    for (int64_t i = 0; has_item(r, '}', i); i++) {
        String key = read_key(r);
        int index = call_find_input(r->call, key);
        json_check(r, index >= 0 || !is_row, "the signature has no input \"%.*s\"",
                   STRING_ARGS(key));
        if (index < 0) {
            skip_value(r, 0);
            continue;
        }
        json_check(r, inputs[index].rows == before, "input \"%s\" is given twice",
                   inputs[index].name);
        read_tensor(r, &inputs[index], is_row);
        inputs[index].rows++;
    }
    for (size_t i = 0; i < count; i++) {
        json_check(r, inputs[i].rows == before + 1, "input \"%s\" is missing", inputs[i].name);
    }
}

static void read_tensors(Reader *r) {
    Call *call = r->call;
    size_t count = rn_signature_input_count(call->signature);
    Growing *inputs = NEW_ARRAY(call->arena, Growing, count);
    for (size_t i = 0; i < count; i++) {
        const rn_tensor_info *info = rn_signature_input(call->signature, i);
        Growing *g = &inputs[i];
        *g = (Growing){info->name, (DType)info->dtype, dtype_size((DType)info->dtype),
                       UNKNOWN_SHAPE, .capacity = 16 + call->body.size / 16 / count};
        g->data = arena_buffer(call->arena, g->capacity * g->element_size);
    }
    int64_t rows = 0;
    if (call->in_rows) {
        json_check(r, accept(r, '['), "\"instances\" must be a list");
        for (; has_item(r, ']', rows); rows++) {
            read_inputs(r, inputs, rows);
        }
        json_check(r, rows > 0, "\"instances\" is empty");
    } else if (count > 0) {
        read_inputs(r, inputs, -1);
    } else {
        skip_value(r, 0);
    }
    for (size_t i = 0; i < count; i++) {
        if (call->in_rows) {
            inputs[i].shape.dims[0] = rows;
        }
        call->inputs[i] = (Tensor){inputs[i].dtype, inputs[i].shape, inputs[i].data};
        json_check(r, tensor_count(&call->inputs[i]) == (int64_t)inputs[i].count,
                   "the lists of \"%s\" differ in depth", inputs[i].name);
    }
}

// The signature's name may follow the tensors, which cannot be read without it.
static void find_signature_name(Reader r) {
    size_t size = (size_t)(r.end - r.at);
    const char *bar = memchr(r.at, '_', size);
    if (!(bar && memmem(bar, (size_t)(r.end - bar), "_name\"", 6)) && !memchr(r.at, '\\', size)) {
        return;
    }
    for (int64_t i = 0; has_item(&r, '}', i); i++) {
        if (string_is(read_key(&r), "signature_name")) {
            json_check(&r, peek(&r) == '"', "\"signature_name\" must be a string");
            r.call->signature_name = read_string(&r);
            return;
        }
        skip_value(&r, 0);
    }
}

void json_read_predict(Call *call) {
    const char *body = text_string(&call->body);
    Reader r = {call, body, body, body + call->body.size};
    accept_word(&r, "\xef\xbb\xbf");
    expect(&r, '{');
    find_signature_name(r);
    call_choose_signature(call);
    bool has_tensors = false;
    for (int64_t i = 0; has_item(&r, '}', i); i++) {
        String key = read_key(&r);
        if (!string_is(key, "instances") && !string_is(key, "inputs")) {
            skip_value(&r, 0);
            continue;
        }
        call_check(!has_tensors, "the request must have only one of \"instances\" and \"inputs\"");
        has_tensors = true;
        call->in_rows = string_is(key, "instances");
        read_tensors(&r);
    }
    peek(&r);
    json_check(&r, r.at == r.end, "expected the end");
    call_check(has_tensors, "Missing 'inputs' or 'instances' key");
}

// Reading and writing tensors as JSON.
#include "cli/data/json.h"

#include "base/notation.h"
#include "cli/data/encoding.h"

#include <math.h>
#include <stdio.h>
#include <unistr.h>

static void free_json(void *value) {
    json_decref(value);
}

json_t *json_load_strict(Arena *arena, String text, json_error_t *error) {
    json_t *value = json_loadb(text.data, text.size,
                               JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, error);
    if (value) {
        arena_defer(arena, free_json, value);
    }
    return value;
}

// Jansson holds no number that is not finite, so each becomes {"": "NaN"} or the like.
static const char *const non_finite_words[] = {"NaN", "Infinity", "-Infinity"};
static const double non_finite_values[] = {NAN, INFINITY, -INFINITY};

static const char *non_finite_word_at(const char *at, size_t left) {
    for (size_t i = 0; i < COUNT_OF(non_finite_words); i++) {
        const char *word = non_finite_words[i];
        if (*at == *word && left >= strlen(word) && memcmp(at, word, strlen(word)) == 0) {
            return word;
        }
    }
    return NULL;
}

static String wrap_non_finite(Arena *arena, String text) {
    Text out = {.arena = arena};
    size_t copied = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < text.size; i++) {
        const char *word = is_quoted ? NULL : non_finite_word_at(text.data + i, text.size - i);
        if (word) {
            text_append(&out, text.data + copied, i - copied);
            text_printf(&out, "{\"\":\"%s\"}", word);
            copied = i + strlen(word);
            i = copied - 1;
        }
        is_quoted ^= text.data[i] == '"';
        i += is_quoted && text.data[i] == '\\';
    }
    text_append(&out, text.data + copied, copied ? text.size - copied : 0);
    return copied ? (String){out.data, out.size} : text;
}

// 0 for any other value.
static double non_finite_of(const json_t *value) {
    const char *word =
        json_object_size(value) == 1 ? json_string_value(json_object_get(value, "")) : NULL;
    for (size_t i = 0; word && i < COUNT_OF(non_finite_words); i++) {
        if (strcmp(word, non_finite_words[i]) == 0) {
            return non_finite_values[i];
        }
    }
    return 0;
}

Status json_parse(Arena *arena, String text, json_t **value) {
    size_t mark = utf8_mark_size(text);
    String wrapped = wrap_non_finite(arena, (String){text.data + mark, text.size - mark});
    json_error_t error;
    *value = json_load_strict(arena, wrapped, &error);
    bool keeps_columns = wrapped.size == text.size - mark;
    REQUIRE(*value || keeps_columns, RN_INVALID_ARGUMENT, "line %d: %s", error.line, error.text);
    REQUIRE(*value, RN_INVALID_ARGUMENT, "line %d, column %d: %s", error.line, error.column,
            error.text);
    return OK;
}

Status json_parse_file(Arena *arena, const char *path, json_t **value) {
    String text;
    TRY(utf8_load(arena, path, &text));
    TRY(json_parse(arena, text, value), "%s", path);
    return OK;
}

static const json_t *base64_of(const json_t *value) {
    const json_t *encoded = json_object_size(value) == 1 ? json_object_get(value, "b64") : NULL;
    return json_is_string(encoded) ? encoded : NULL;
}

bool json_is_record(const json_t *value) {
    return json_is_object(value) && !base64_of(value) && isfinite(non_finite_of(value));
}

static const char *kind_of(const json_t *value) {
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "text in quotes",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null"};
    return isfinite(non_finite_of(value)) ? kinds[json_typeof(value)]
                                          : json_string_value(json_object_get(value, ""));
}

static Status read_element(Arena *arena, const json_t *value, Tensor *tensor, int64_t index) {
    DType dtype = tensor->dtype;
    const json_t *text = json_is_string(value) ? value : base64_of(value);
    if (dtype == DT_STRING && text) {
        String *string = (String *)tensor->data + index;
        *string = (String){json_string_value(text), json_string_length(text)};
        REQUIRE(text == value || base64_decode(arena, *string, string), RN_INVALID_ARGUMENT,
                "element %jd is not Base64", (intmax_t)index);
    } else if (dtype == DT_BOOL && json_is_boolean(value)) {
        element_set(dtype, tensor->data, index, json_is_true(value));
    } else if (dtype_is_integer(dtype) && json_is_integer(value)) {
        element_set_int(dtype, tensor->data, index, json_integer_value(value));
        REQUIRE(element_get(dtype, tensor->data, index) == json_number_value(value),
                RN_INVALID_ARGUMENT, "%jd overflows %s", (intmax_t)json_integer_value(value),
                dtype_name(dtype));
    } else if (dtype_is_integer(dtype) && json_is_real(value)) { // as in 31.0
        double real = json_real_value(value);
        element_set(dtype, tensor->data, index, real);
        REQUIRE(element_get(dtype, tensor->data, index) == real && fabs(real) < 0x1p53,
                RN_INVALID_ARGUMENT, "element %jd, %g, is no %s", (intmax_t)index, real,
                dtype_name(dtype));
    } else if ((dtype_is_float(dtype) || dtype_is_complex(dtype)) &&
               !isfinite(non_finite_of(value))) {
        element_set(dtype, tensor->data, index, non_finite_of(value));
    } else {
        REQUIRE((dtype_is_float(dtype) || dtype_is_complex(dtype)) && json_is_number(value),
                RN_INVALID_ARGUMENT, "element %jd is no %s, but %s", (intmax_t)index,
                dtype_name(dtype), kind_of(value));
        element_set(dtype, tensor->data, index, json_number_value(value));
        REQUIRE(isfinite(element_get(dtype, tensor->data, index)), RN_INVALID_ARGUMENT,
                "%g overflows %s", json_number_value(value), dtype_name(dtype));
    }
    return OK;
}

// With no tensor data, only checks that the lists are even.
static Status read_lists(Arena *arena, const json_t *value, int axis, Tensor *tensor,
                         int64_t *index) {
    bool is_leaf = axis == tensor->shape.rank;
    REQUIRE(is_leaf
                ? !json_is_array(value)
                : json_is_array(value) && (Size)json_array_size(value) == tensor->shape.dims[axis],
            RN_INVALID_ARGUMENT, "the lists at depth %d are not all of one length", axis + 1);
    if (is_leaf) {
        return tensor->data ? read_element(arena, value, tensor, (*index)++) : OK;
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        TRY(read_lists(arena, json_array_get(value, i), axis + 1, tensor, index));
    }
    return OK;
}

bool json_has_real(const json_t *value) {
    bool found = json_is_real(value) || !isfinite(non_finite_of(value));
    for (size_t i = 0; !found && i < json_array_size(value); i++) {
        found = json_has_real(json_array_get(value, i));
    }
    return found;
}

Status json_to_tensor(Arena *arena, const json_t *value, DType dtype, Tensor *tensor) {
    *tensor = (Tensor){dtype};
    for (const json_t *list = value; json_is_array(list); list = json_array_get(list, 0)) {
        REQUIRE(tensor->shape.rank < MAX_RANK, RN_INVALID_ARGUMENT,
                "the lists nest deeper than the limit of %d", MAX_RANK);
        shape_push(&tensor->shape, (Size)json_array_size(list));
    }
    int64_t index = 0;
    TRY(read_lists(arena, value, 0, tensor, &index));
    *tensor = tensor_create(arena, dtype, &tensor->shape);
    return read_lists(arena, value, 0, tensor, &index);
}

void json_write_string(Text *out, String string) {
    text_putc(out, '"');
    for (size_t i = 0; i < string.size;) {
        ucs4_t code = 0;
        int size = u8_mbtouc(&code, (const uint8_t *)string.data + i, string.size - i);
        if (code == '"' || code == '\\') {
            text_printf(out, "\\%c", (char)code);
        } else if (code < ' ' || code == 0x7f || code == 0xfffd) {
            text_printf(out, "\\u%04x", code);
        } else {
            text_append(out, string.data + i, size);
        }
        i += size;
    }
    text_putc(out, '"');
}

json_t *json_from_bytes(String string) {
    const uint8_t *bad = u8_check((const uint8_t *)string.data, string.size);
    return json_stringn(string.data, bad ? (size_t)((const char *)bad - string.data) : string.size);
}

void write_number(Text *out, DType dtype, const void *data, int64_t index) {
    if (dtype == DT_F32) {
        text_float(out, ((const float *)data)[index]);
    } else if (dtype == DT_BOOL) {
        text_puts(out, element_get_int(dtype, data, index) ? "true" : "false");
    } else if (dtype == DT_U64) {
        text_printf(out, "%ju", (uintmax_t)((const uint64_t *)data)[index]);
    } else if (dtype_is_integer(dtype)) {
        text_integer(out, element_get_int(dtype, data, index));
    } else if (dtype == DT_F64) {
        text_double(out, element_get(dtype, data, index));
    } else {
        text_float(out, (float)element_get(dtype, data, index));
    }
}

static void write_base64(Text *out, String bytes) {
    text_puts(out, "{\"b64\": \"");
    text_base64(out, bytes);
    text_puts(out, "\"}");
}

void json_write_element(Text *out, const Tensor *tensor, int64_t index) {
    if (dtype_is_complex(tensor->dtype)) {
        for (int part = 0; part < 2; part++) {
            text_puts(out, part ? ", " : "[");
            write_number(out, tensor->dtype == DT_C64 ? DT_F32 : DT_F64, tensor->data,
                         2 * index + part);
        }
        text_putc(out, ']');
        return;
    }
    if (tensor->dtype != DT_STRING) {
        write_number(out, tensor->dtype, tensor->data, index);
        return;
    }
    String string = ((const String *)tensor->data)[index];
    if (string.size && u8_check((const uint8_t *)string.data, string.size)) {
        write_base64(out, string);
    } else {
        json_write_string(out, string);
    }
}

static void write_lists(Text *out, const Tensor *tensor, bool as_bytes, int axis, int64_t *index) {
    if (axis < tensor->shape.rank) {
        text_putc(out, '[');
        for (Size i = 0; i < tensor->shape.dims[axis]; i++) {
            text_puts(out, i ? ", " : "");
            write_lists(out, tensor, as_bytes, axis + 1, index);
        }
        text_putc(out, ']');
    } else if (as_bytes) {
        write_base64(out, ((const String *)tensor->data)[(*index)++]);
    } else {
        json_write_element(out, tensor, (*index)++);
    }
}

static void write_rows(Text *out, const Tensor *tensor, bool as_bytes, int64_t row) {
    int64_t index = row < 0 ? 0 : row * shape_product(&tensor->shape, 1, tensor->shape.rank);
    write_lists(out, tensor, as_bytes, row >= 0, &index);
}

void json_write_tensor(Text *out, const Tensor *tensor, int64_t row) {
    write_rows(out, tensor, false, row);
}

void json_write_bytes(Text *out, const Tensor *strings, int64_t row) {
    write_rows(out, strings, true, row);
}

Status json_print(json_t *value) {
    int result = json_dumpf(value, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(9));
    json_decref(value);
    REQUIRE(result == 0 && putchar('\n') != EOF, RN_IO_ERROR, "cannot write to standard output");
    return OK;
}

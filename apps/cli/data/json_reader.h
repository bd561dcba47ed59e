// A streaming reader for tensors in JSON: it takes bare NaN and Infinity, and allocates nothing for
// a number. The text is terminated, so a NUL ends every scan. Faults unwind.
#pragma once

#include "ir/tensor.h"

typedef struct JsonReader {
    Arena *arena;
    const char *start, *at, *end;
} JsonReader;

#define json_check(r, condition, format, ...)                                                      \
    ((condition) ? (void)0                                                                         \
                 : status_unwind(fail(RN_INVALID_ARGUMENT, "JSON at byte %td: " format,            \
                                      (r)->at - (r)->start __VA_OPT__(, ) __VA_ARGS__)))

static inline char json_peek(JsonReader *r) {
    while (*r->at == ' ' || *r->at == '\n' || *r->at == '\t' || *r->at == '\r') {
        r->at++;
    }
    return *r->at;
}

static inline bool json_accept(JsonReader *r, char token) {
    bool found = json_peek(r) == token;
    r->at += found;
    return found;
}

static inline bool json_accept_word(JsonReader *r, const char *word) {
    bool found = !strncmp(r->at, word, strlen(word));
    r->at += found ? strlen(word) : 0;
    return found;
}

static inline void json_expect(JsonReader *r, char token) {
    json_check(r, json_accept(r, token), "expected '%c'", token);
}

// Whether another item follows in a list or an object whose opener has been read.
static inline bool json_has_item(JsonReader *r, char closer, int64_t index) {
    if (json_accept(r, closer)) {
        return false;
    }
    json_check(r, index == 0 || json_accept(r, ','), "expected ',' or '%c'", closer);
    return true;
}

// Past any byte-order mark.
JsonReader json_start(Arena *arena, String text);
void json_expect_end(JsonReader *r);
String json_read_string(JsonReader *r);
// A string and its colon.
String json_read_key(JsonReader *r);
void json_skip_value(JsonReader *r, int depth);
// Whether the reader is at {"b64": ...}, which is a string and not a set of named inputs.
bool json_is_at_base64(JsonReader r);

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

// With a first guess at its size, from the `bytes` of text that hold it.
Growing json_start_tensor(JsonReader *r, const char *name, DType dtype, size_t bytes);
// Adds one value, which spans the axes from `axis` on.
void json_read_tensor(JsonReader *r, Growing *g, int axis);
Tensor json_finish_tensor(JsonReader *r, const Growing *g);

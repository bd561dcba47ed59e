// Byte strings, and text that grows in an arena.
#pragma once

#include "base/arena.h"

#include <string.h>

typedef rn_string String;

// printf("%.*s", STRING_ARGS(s))
#define STRING_ARGS(string) (int)(string).size, (string).data

static inline String string_from(const char *text) {
    return (String){text, strlen(text)};
}

static inline bool string_equal(String a, String b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool string_is(String a, const char *text) {
    return string_equal(a, string_from(text));
}

// Start with {.arena = arena}.
typedef struct Text {
    Arena *arena;
    char *data;
    size_t size, capacity;
} Text;

void text_append(Text *text, const void *data, size_t size);
void text_puts(Text *text, const char *string);
void text_putc(Text *text, char byte);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vprintf(Text *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
// The text so far, terminated; valid until it next grows.
const char *text_string(const Text *text);

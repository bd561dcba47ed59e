// Text that grows in an arena.
#include "base/text.h"

#include <stdio.h>

// Makes room for `size` more bytes and the terminator.
static char *reserve(Text *text, size_t size) {
    if (size >= text->capacity - text->size) {
        size_t capacity = text->size + (size > text->size ? size : text->size) + 64;
        char *data = arena_buffer(text->arena, capacity);
        if (text->size) {
            memcpy(data, text->data, text->size);
        }
        text->data = data;
        text->capacity = capacity;
    }
    return text->data + text->size;
}

void text_append(Text *text, const void *data, size_t size) {
    char *end = reserve(text, size);
    if (size) {
        memcpy(end, data, size);
    }
    text->size += size;
}

void text_puts(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_putc(Text *text, char byte) {
    *reserve(text, 1) = byte;
    text->size++;
}

void text_vprintf(Text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    char *end = reserve(text, 32);
    size_t room = text->capacity - text->size;
    int length = vsnprintf(end, room, format, arguments);
    if (length > 0 && (size_t)length >= room) {
        vsnprintf(reserve(text, (size_t)length), (size_t)length + 1, format, again);
    }
    va_end(again);
    text->size += length > 0 ? (size_t)length : 0;
}

void text_printf(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text) {
    if (!text->data) {
        return "";
    }
    text->data[text->size] = '\0';
    return text->data;
}

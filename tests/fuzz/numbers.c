// Changes to the numbers and types of a model that leave it readable, as random bytes seldom do.
#include "dice.h"
#include "fuzz.h"

#include <ctype.h>

// Sizes, axes, strides and indices of tensors are small 32-bit words.
Status mutate_words(Arena *arena, String *bytes, uint64_t seed) {
    enum { SMALL = 1024, TRIES = 64 };
    Dice dice = {seed};
    REQUIRE(bytes->size >= sizeof(int32_t) && roll(&dice, 4), RN_NOT_FOUND, "bytes have a turn");
    int32_t *words = (int32_t *)arena_copy(arena, bytes->data, bytes->size);
    for (size_t changes = 1 + roll(&dice, 2), i = 0; changes && i < TRIES; i++) {
        int32_t *word = &words[roll(&dice, bytes->size / sizeof *words)];
        if (*word >= -1 && *word < SMALL) {
            *word = roll(&dice, 3) ? (int32_t)pick_integer(&dice) : *word + 1;
            changes--;
        }
    }
    bytes->data = (const char *)words;
    return OK;
}

static String replace(Arena *arena, String text, String old, String fresh, bool everywhere) {
    Text out = {arena};
    const char *at = text.data;
    const char *end = text.data + text.size;
    for (const char *found = everywhere ? memmem(at, text.size, old.data, old.size) : old.data;
         found; found = everywhere ? memmem(at, end - at, old.data, old.size) : NULL) {
        text_append(&out, at, found - at);
        text_append(&out, fresh.data, fresh.size);
        at = found + old.size;
    }
    text_append(&out, at, end - at);
    return (String){out.data, out.size};
}

// The first whole number from `at` on that is no part of a name or a fraction.
static String find_number(String text, size_t at) {
    for (at += !at; at < text.size; at++) {
        if (isdigit((uint8_t)text.data[at]) && strchr("[<x -(", text.data[at - 1])) {
            return (String){text.data + at, strspn(text.data + at, "0123456789")};
        }
    }
    return (String){0};
}

// MLIR text repeats a value's type at each use, so a type changes everywhere at once.
Status mutate_text(Arena *arena, String *bytes, uint64_t seed) {
    static const char *const elements[] = {"f32>", "i32>", "i64>", "i8>",
                                           "ui8>", "f16>", "f64>", "i1>"};
    Dice dice = {seed};
    REQUIRE(bytes->size && roll(&dice, 4), RN_NOT_FOUND, "bytes have a turn");
    String text = {arena_copy(arena, bytes->data, bytes->size), bytes->size};
    if (!roll(&dice, 10)) {
        *bytes = replace(arena, text, string_from(elements[roll(&dice, 3)]),
                         string_from(elements[roll(&dice, COUNT_OF(elements))]), true);
        return OK;
    }
    String number = find_number(text, roll(&dice, text.size));
    REQUIRE(number.size, RN_NOT_FOUND, "there is no number");
    bool is_size = number.data[number.size] == 'x';
    int64_t value = pick_integer(&dice);
    String fresh =
        string_from(is_size && value < 0 ? "?" : arena_printf(arena, "%jd", (intmax_t)value));
    const char *start = memrchr(text.data, '<', number.data - text.data);
    const char *end = strchr(number.data, '>');
    if (is_size && start && end) {
        String type = {start, end + 1 - start};
        *bytes = replace(arena, text, type, replace(arena, type, number, fresh, false), true);
    } else {
        *bytes = replace(arena, text, number, fresh, false);
    }
    return OK;
}

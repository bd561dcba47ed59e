// The lexical level of MLIR text, and the form of its error messages.
#include "ir/text/scan.h"

#include <stdlib.h>

// A longer line, such as one of weights, is shown only this far on each side of the caret.
enum { EXCERPT_REACH = 100 };

// Returns a fault that holds `heading`, then the line around `at` and a caret.
static Status fault_with_excerpt(String text, const char *at, rn_code code, const char *heading) {
    const char *from = at;
    const char *to = at;
    while (from > text.data && from[-1] != '\n' && at - from < EXCERPT_REACH) {
        from--;
    }
    while (to < text.data + text.size && *to != '\n' && *to != '\r' && to - at < EXCERPT_REACH) {
        to++;
    }
    char line[2 * EXCERPT_REACH + 1] = {0};
    int indent = 0;
    for (const char *c = from; c < to; c++) {
        line[c - from] = (unsigned char)*c < ' ' || *c == 0x7f ? ' ' : *c;
        indent += c < at && (*c & 0xc0) != 0x80;
    }
    return fail(code, "%s\n%s\n%*s^", heading, line, indent, "");
}

Status scan_fault(const MlirText *source, const char *at, rn_code code, const char *message) {
    long line = source->lines_before + 1;
    const char *start = source->text.data;
    for (const char *c = start; c < at; c++) {
        if (*c == '\n') {
            line++;
            start = c + 1;
        }
    }
    Status heading = fail(code, "%s:%ld:%td: %s", source->name, line, at - start + 1, message);
    Status fault = fault_with_excerpt(source->text, at, code, rn_status_message(heading));
    rn_status_free(heading);
    return fault;
}

Status ir_show_place(const MlirText *source, Status fault) {
    const char *message = rn_status_message(fault);
    size_t length = strlen(source->name);
    const char *name = strstr(message, source->name);
    while (name && *name && !(name[length] == ':' && is_digit(name[length + 1]))) {
        name = strstr(name + 1, source->name);
    }
    if (!name || !*name || strchr(message, '\n')) {
        return fault;
    }
    char *rest = NULL;
    long line = strtol(name + length + 1, &rest, 10) - source->lines_before;
    long column = *rest == ':' ? strtol(rest + 1, NULL, 10) : 0;
    const char *at = source->text.data;
    const char *end = at + source->text.size;
    for (; at < end && line > 1; at++) {
        line -= *at == '\n';
    }
    if (line != 1 || column < 1 || column > end - at) {
        return fault;
    }
    Status shown =
        fault_with_excerpt(source->text, at + column - 1, rn_status_code(fault), message);
    rn_status_free(fault);
    return shown;
}

void scan_fail(Scanner *s, const char *at, const char *format, ...) {
    Text message = {.arena = s->scratch};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    status_unwind(scan_fault(s->source, s->alias_use ? s->alias_use : at, RN_INVALID_MODEL,
                             text_string(&message)));
}

void scan_enter(Scanner *s) {
    if (++s->depth > MAX_TEXT_DEPTH) {
        scan_fail(s, s->at, "types and attributes nest deeper than the limit of %d",
                  MAX_TEXT_DEPTH);
    }
}

void scan_spend(Scanner *s, size_t bytes) {
    if (bytes > s->allowance) {
        scan_fail(s, s->at, "aliases and repeated strings expand past the limit for this text");
    }
    s->allowance -= bytes;
}

void scan_skip(Scanner *s) {
    while (s->at < s->end) {
        char c = *s->at;
        if (c == ' ' || c == '\n' || c == '\t' || c == '\r') {
            s->at++;
        } else if (c == '/' && s->end - s->at > 1 && s->at[1] == '/') {
            const char *newline = memchr(s->at, '\n', s->end - s->at);
            s->at = newline ? newline : s->end;
        } else {
            return;
        }
    }
}

void scan_expect(Scanner *s, char c) {
    if (!scan_take(s, c)) {
        scan_fail(s, s->at, "expected '%c'", c);
    }
}

bool scan_take_text(Scanner *s, const char *text) {
    if (scan_peek(s) != text[0]) {
        return false;
    }
    size_t size = strlen(text);
    if ((size_t)(s->end - s->at) < size || memcmp(s->at, text, size) != 0) {
        return false;
    }
    s->at += size;
    return true;
}

bool scan_take_word(Scanner *s, const char *word) {
    const char *start = scan_here(s);
    if (scan_take_text(s, word) && (s->at == s->end || !is_word_char(*s->at))) {
        return true;
    }
    s->at = start;
    return false;
}

void scan_expect_word(Scanner *s, const char *word) {
    if (!scan_take_word(s, word)) {
        scan_fail(s, s->at, "expected '%s'", word);
    }
}

bool scan_list(Scanner *s, size_t index, char close) {
    if (scan_take(s, close)) {
        return false;
    }
    if (index > 0 && !scan_take(s, ',')) {
        scan_fail(s, s->at, "expected ',' or '%c'", close);
    }
    return true;
}

String scan_word(Scanner *s) {
    const char *start = scan_here(s);
    if (is_letter(scan_peek(s))) {
        while (s->at < s->end && is_word_char(*s->at)) {
            s->at++;
        }
    }
    return (String){start, s->at - start};
}

static const char *sigil_name_end(const char *at, const char *end) {
    for (at++; at < end; at++) {
        bool is_dash = *at == '-' && (end - at == 1 || at[1] != '>');
        if (!is_word_char(*at) && !is_dash) {
            break;
        }
    }
    return at;
}

String scan_sigil_name(Scanner *s) {
    const char *start = scan_here(s);
    s->at = sigil_name_end(start, s->end);
    if (s->at - start < 2) {
        scan_fail(s, start, "expected a name after '%c'", *start);
    }
    return (String){start, s->at - start};
}

// The closing quote of the string that opens at `quote`.
static const char *string_end(Scanner *s, const char *quote, const char *end) {
    for (const char *at = quote + 1; (at = memchr(at, '"', end - at)); at++) {
        const char *escapes = at;
        while (escapes[-1] == '\\') {
            escapes--;
        }
        if ((at - escapes) % 2 == 0) {
            if (memchr(quote, '\n', at - quote)) {
                break;
            }
            return at;
        }
    }
    scan_fail(s, quote, "the string is not closed");
}

String scan_string(Scanner *s) {
    if (scan_peek(s) != '"') {
        scan_fail(s, s->at, "expected a string");
    }
    const char *from = s->at + 1;
    const char *to = string_end(s, s->at, s->end);
    s->at = to + 1;
    if (!memchr(from, '\\', to - from)) {
        return (String){from, to - from};
    }
    char *bytes = NEW_ARRAY(s->scratch, char, to - from);
    size_t size = 0;
    while (from < to) {
        char c = *from++;
        if (c == '\\') {
            c = *from++;
            if (hex_digit(c) >= 0 && hex_digit(*from) >= 0) {
                c = (char)(hex_digit(c) * 16 + hex_digit(*from++));
            } else if (c == 'n' || c == 't') {
                c = c == 'n' ? '\n' : '\t';
            } else if (c != '"' && c != '\\') {
                scan_fail(s, from - 2, "unknown escape in a string");
            }
        }
        bytes[size++] = c;
    }
    return (String){bytes, size};
}

String scan_symbol(Scanner *s) {
    scan_expect(s, '@');
    if (scan_peek(s) == '"') {
        return scan_string(s);
    }
    String name = scan_word(s);
    if (name.size == 0) {
        scan_fail(s, s->at, "expected a symbol's name");
    }
    return name;
}

static const char *skip_digits(const char *at, const char *end) {
    while (at < end && is_digit(*at)) {
        at++;
    }
    return at;
}

// `fraction` is at the decimal point.
static double read_float(Scanner *s, const char *fraction) {
    const char *to = skip_digits(fraction + 1, s->end);
    if (to < s->end && (*to | 32) == 'e') {
        const char *digits = to + 1 + (s->end - to > 1 && (to[1] == '-' || to[1] == '+'));
        if (digits < s->end && is_digit(*digits)) {
            to = skip_digits(digits, s->end);
        }
    }
    char buffer[64] = {0};
    size_t size = to - s->at;
    const char *copy =
        size < sizeof buffer ? memcpy(buffer, s->at, size) : arena_copy(s->scratch, s->at, size);
    s->at = to;
    return strtod(copy, NULL);
}

Number scan_number(Scanner *s) {
    Number number = {.at = scan_here(s)};
    number.is_negative = scan_take(s, '-');
    if (!is_digit(scan_peek(s))) {
        scan_fail(s, s->at, "expected a number");
    }
    const char *after = skip_digits(s->at, s->end);
    if (after < s->end && *after == '.') {
        number.is_float = true;
        number.real = (number.is_negative ? -1 : 1) * read_float(s, after);
        return number;
    }
    number.is_hex =
        s->end - s->at > 2 && s->at[0] == '0' && s->at[1] == 'x' && hex_digit(s->at[2]) >= 0;
    int base = number.is_hex ? 16 : 10;
    s->at += number.is_hex ? 2 : 0;
    for (int digit = 0; s->at < s->end && (digit = hex_digit(*s->at)) >= 0 && digit < base;
         s->at++) {
        if (__builtin_mul_overflow(number.magnitude, base, &number.magnitude) ||
            __builtin_add_overflow(number.magnitude, digit, &number.magnitude)) {
            scan_fail(s, number.at, "the integer does not fit in 64 bits");
        }
    }
    return number;
}

int64_t scan_integer(Scanner *s) {
    Number number = scan_number(s);
    if (number.is_float || number.magnitude > INT64_MAX) {
        scan_fail(s, number.at, "expected a 64-bit integer");
    }
    return number.is_negative ? -(int64_t)number.magnitude : (int64_t)number.magnitude;
}

void scan_balanced(Scanner *s) {
    // Room for the call stacks of locations, which nest once for each frame.
    enum { MAX_BRACKETS = 4096 };
    char awaited[MAX_BRACKETS];
    size_t depth = 0;
    const char *start = scan_here(s);
    do {
        if (s->at == s->end) {
            scan_fail(s, start, "the bracket is not closed");
        }
        const char *at = s->at++;
        char c = *at;
        if (c == '<' || c == '(' || c == '[' || c == '{') {
            if (depth == MAX_BRACKETS) {
                scan_fail(s, at, "brackets nest deeper than the limit of %d", MAX_BRACKETS);
            }
            awaited[depth++] = c == '<' ? '>' : c == '(' ? ')' : c == '[' ? ']' : '}';
        } else if (depth == 0) {
            scan_fail(s, start, "expected an opening bracket");
        } else if (c == '"') {
            s->at = string_end(s, at, s->end) + 1;
        } else if (c == '/' && s->at < s->end && *s->at == '/') {
            s->at = at;
            scan_skip(s);
        } else if ((c == ')' || c == ']' || c == '}' || (c == '>' && at[-1] != '-')) &&
                   c != awaited[--depth]) {
            scan_fail(s, at, "expected '%c'", awaited[depth]);
        }
    } while (depth > 0);
}

const String *scan_alias(Scanner *s, String name) {
    const char *after = name.data + name.size;
    if (memchr(name.data, '.', name.size) || (after < s->end && *after == '<')) {
        return NULL;
    }
    const String *text = table_get(&s->aliases, name);
    if (!text) {
        scan_fail(s, name.data, "the alias %.*s is not defined", STRING_ARGS(name));
    }
    scan_spend(s, text->size);
    return text;
}

String scan_expand(Scanner *s, const char *from, const char *to) {
    const char *zero = memchr(from, 0, to - from);
    if (zero) {
        scan_fail(s, zero, "a NUL byte cannot stand here");
    }
    Text text = {.arena = s->scratch};
    const char *copied = from;
    for (const char *at = from; at < to; at++) {
        if (*at == '"') {
            at = string_end(s, at, to);
        } else if (*at == '#' || *at == '!') {
            String name = {at, sigil_name_end(at, to) - at};
            const String *alias = name.size > 1 ? scan_alias(s, name) : NULL;
            if (alias) {
                // Within a location, another one stands without its wrapper.
                bool is_location = alias->size > 4 && memcmp(alias->data, "loc(", 4) == 0;
                text_append(&text, copied, at - copied);
                text_append(&text, alias->data + (is_location ? 4 : 0),
                            alias->size - (is_location ? 5 : 0));
                copied = at + name.size;
            }
            at += name.size - 1;
        }
    }
    if (copied == from) {
        return (String){arena_copy(s->arena, from, to - from), to - from};
    }
    text_append(&text, copied, to - copied);
    return (String){arena_copy(s->arena, text.data, text.size), text.size};
}

ScanPlace scan_divert(Scanner *s, const char *use, String text) {
    ScanPlace place = {s->at, s->end, s->alias_use};
    s->at = text.data;
    s->end = text.data + text.size;
    s->alias_use = place.alias_use ? place.alias_use : use;
    return place;
}

void scan_resume(Scanner *s, ScanPlace place) {
    s->at = place.at;
    s->end = place.end;
    s->alias_use = place.alias_use;
}

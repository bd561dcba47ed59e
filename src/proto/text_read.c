// Reads the text format of protocol buffers into the wire format.
#include "proto/message.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <strings.h>

typedef struct Reader {
    const char *start, *at, *end;
    Text out;
    Text word; // the last name, number or string
    locale_t numbers;
    bool is_exact; // an unknown field is a fault
} Reader;

static Status expected(const Reader *r, const char *what) {
    size_t line = 1;
    for (const char *c = r->start; c < r->at; c++) {
        line += *c == '\n';
    }
    return fail(RN_INVALID_MODEL, "line %zu: expected %s%s", line, what,
                r->at == r->end ? ", but the text is cut off" : "");
}

// The next character that matters, or -1 at the end.
static int peek(Reader *r) {
    for (bool comment = false; r->at < r->end; r->at++) {
        comment = *r->at == '#' || (comment && *r->at != '\n');
        if (!comment && !isspace((uint8_t)*r->at)) {
            return (uint8_t)*r->at;
        }
    }
    return -1;
}

static bool accept(Reader *r, int c) {
    bool found = peek(r) == c;
    r->at += found;
    return found;
}

static const char *read_word(Reader *r) {
    r->word.size = 0;
    if (accept(r, '-')) {
        text_putc(&r->word, '-');
        peek(r);
    }
    const char *start = r->at;
    while (r->at < r->end && (isalnum((uint8_t)*r->at) || (*r->at && strchr("_.+-", *r->at)))) {
        r->at++;
    }
    text_append(&r->word, start, r->at - start);
    return text_string(&r->word);
}

// The value of up to `most` digits, or -1 where there is none.
static int64_t read_digits(Reader *r, int base, int most) {
    int64_t value = -1;
    for (; most > 0 && r->at < r->end && isxdigit((uint8_t)*r->at); most--, r->at++) {
        int digit = *r->at <= '9' ? *r->at - '0' : (*r->at | 0x20) - 'a' + 10;
        if (digit >= base) {
            break;
        }
        value = (value < 0 ? 0 : value * base) + digit;
    }
    return value;
}

static void put_utf8(Text *out, int64_t code) {
    int extra = (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
    text_putc(out, (char)((extra ? 0xff80 >> extra : 0) | code >> (6 * extra)));
    while (extra-- > 0) {
        text_putc(out, (char)(0x80 | ((code >> (6 * extra)) & 0x3f)));
    }
}

static Status read_escape(Reader *r) {
    static const char letters[] = "abfnrtv\\'\"?";
    int64_t code = read_digits(r, 8, 3);
    if (code < 0 && r->at < r->end) {
        char letter = *r->at++;
        const char *simple = letter ? strchr(letters, letter) : NULL;
        if (simple) {
            code = "\a\b\f\n\r\t\v\\'\"?"[simple - letters];
        } else if (letter == 'x' || letter == 'X') {
            code = read_digits(r, 16, 2);
        } else if (letter == 'u' || letter == 'U') {
            int64_t point = read_digits(r, 16, letter == 'u' ? 4 : 8);
            if (point >= 0 && point <= 0x10ffff) {
                put_utf8(&r->word, point);
                return OK;
            }
        }
    }
    if (code < 0) {
        return expected(r, "an escape sequence");
    }
    text_putc(&r->word, (char)code);
    return OK;
}

static bool at_string(Reader *r) {
    return peek(r) == '"' || peek(r) == '\'';
}

// Strings that stand side by side are one.
static Status read_string(Reader *r) {
    r->word.size = 0;
    while (at_string(r)) {
        char quote = *r->at++;
        while (r->at < r->end && *r->at != quote && *r->at != '\n') {
            if (*r->at++ == '\\') {
                TRY(read_escape(r));
            } else {
                text_putc(&r->word, r->at[-1]);
            }
        }
        if (r->at == r->end || *r->at != quote) {
            return expected(r, "a closing quote");
        }
        r->at++;
    }
    return OK;
}

static bool parse_real(const Reader *r, const char *word, bool single, uint64_t *bits) {
    char *end;
    double value = strtod_l(word, &end, r->numbers);
    float narrow = (float)value;
    uint32_t narrow_bits;
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    memcpy(bits, &value, sizeof value);
    *bits = single ? narrow_bits : *bits;
    return end != word && (!*end || strcasecmp(end, "f") == 0);
}

static bool parse_integer(const ProtobufCFieldDescriptor *field, const char *word, uint64_t *bits) {
    ProtobufCType type = field->type;
    bool wide = type == PROTOBUF_C_TYPE_INT64 || type == PROTOBUF_C_TYPE_SFIXED64 ||
                type == PROTOBUF_C_TYPE_UINT64 || type == PROTOBUF_C_TYPE_FIXED64;
    char *end;
    errno = 0;
    bool fits;
    if (type == PROTOBUF_C_TYPE_UINT32 || type == PROTOBUF_C_TYPE_FIXED32 ||
        type == PROTOBUF_C_TYPE_UINT64 || type == PROTOBUF_C_TYPE_FIXED64) {
        *bits = strtoull(word, &end, 0);
        fits = *word != '-' && (wide || *bits <= UINT32_MAX);
    } else {
        int64_t value = strtoll(word, &end, 0);
        *bits = (uint64_t)value;
        fits = wide || value == (int32_t)value;
    }
    return fits && !errno && end != word && !*end;
}

static bool parse_number(const Reader *r, const ProtobufCFieldDescriptor *field, const char *word,
                         uint64_t *bits) {
    if (field->type == PROTOBUF_C_TYPE_FLOAT || field->type == PROTOBUF_C_TYPE_DOUBLE) {
        return parse_real(r, word, field->type == PROTOBUF_C_TYPE_FLOAT, bits);
    }
    if (field->type == PROTOBUF_C_TYPE_BOOL) {
        *bits = !strcasecmp(word, "true") || !strcmp(word, "t") || !strcmp(word, "1");
        return *bits || !strcasecmp(word, "false") || !strcmp(word, "f") || !strcmp(word, "0");
    }
    if (field->type == PROTOBUF_C_TYPE_ENUM && isalpha((uint8_t)*word)) {
        const ProtobufCEnumValue *value =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, word);
        *bits = value ? (uint64_t)value->value : 0;
        return value != NULL;
    }
    return parse_integer(field, word, bits);
}

static Status read_fields(Reader *r, const ProtobufCMessageDescriptor *descriptor, int closer,
                          int depth);

// A NULL field is read and dropped.
static Status read_value(Reader *r, const ProtobufCFieldDescriptor *field, int depth) {
    int closer = accept(r, '{') ? '}' : accept(r, '<') ? '>' : 0;
    if (field && (field->type == PROTOBUF_C_TYPE_MESSAGE) != (closer != 0)) {
        return expected(r, closer ? "a plain value" : "{");
    }
    if (closer && !field) {
        return read_fields(r, NULL, closer, depth + 1);
    }
    if (closer) {
        size_t opened = wire_open(&r->out, field->id);
        TRY(read_fields(r, field->descriptor, closer, depth + 1));
        wire_close(&r->out, opened);
        return OK;
    }
    if (field ? field_wire_type(field) == WIRE_BYTES : at_string(r)) {
        TRY(at_string(r) ? read_string(r) : expected(r, "a quoted string"));
        if (field) {
            wire_put_bytes(&r->out, field->id, (String){text_string(&r->word), r->word.size});
        }
        return OK;
    }
    const char *word = read_word(r);
    uint64_t bits = 0;
    if (!*word || (field && !parse_number(r, field, word, &bits))) {
        return expected(r, field ? arena_printf(r->out.arena, "a value for %s", field->name)
                                 : "a value");
    }
    if (field) {
        wire_put_number(&r->out, field->id, field_wire_type(field), bits);
    }
    return OK;
}

// An Any may be spelled out, as `[host/package.Type] {...}`. That goes to the field of this type.
static const ProtobufCFieldDescriptor *field_for_url(const ProtobufCMessageDescriptor *descriptor,
                                                     String url) {
    const char *dot = memchr(url.data, '/', url.size) ? memrchr(url.data, '.', url.size) : NULL;
    for (unsigned i = 0; dot && descriptor && i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        const ProtobufCMessageDescriptor *type = field->descriptor;
        if (field->type == PROTOBUF_C_TYPE_MESSAGE &&
            string_is((String){dot + 1, url.data + url.size - dot - 1}, type->short_name)) {
            return field;
        }
    }
    return NULL;
}

static Status read_field(Reader *r, const ProtobufCMessageDescriptor *descriptor, int depth) {
    const ProtobufCFieldDescriptor *field = NULL;
    if (accept(r, '[')) {
        const char *close = memchr(r->at, ']', r->end - r->at);
        if (!close) {
            return expected(r, "]");
        }
        field = field_for_url(descriptor, (String){r->at, close - r->at});
        r->at = close + 1;
    } else if (!*read_word(r)) {
        return expected(r, "a field's name");
    } else if (descriptor) {
        field = protobuf_c_message_descriptor_get_field_by_name(descriptor, text_string(&r->word));
    }
    if (!field && r->is_exact) {
        return status_wrap(expected(r, "a supported field"), "%s", text_string(&r->word));
    }
    if (!accept(r, ':') && peek(r) != '{' && peek(r) != '<' && peek(r) != '[') {
        return expected(r, ": or {");
    }
    if (!accept(r, '[')) {
        return read_value(r, field, depth);
    }
    if (accept(r, ']')) {
        return OK;
    }
    do {
        TRY(read_value(r, field, depth));
    } while (accept(r, ','));
    return accept(r, ']') ? OK : expected(r, "]");
}

static Status read_fields(Reader *r, const ProtobufCMessageDescriptor *descriptor, int closer,
                          int depth) {
    REQUIRE(depth <= MAX_MESSAGE_DEPTH, RN_INVALID_MODEL, "messages are nested over %d deep",
            MAX_MESSAGE_DEPTH);
    while (peek(r) != closer) {
        TRY(read_field(r, descriptor, depth));
        (void)(accept(r, ',') || accept(r, ';'));
    }
    r->at += closer > 0;
    return OK;
}

static void release_locale(void *locale) {
    freelocale(locale);
}

static Status read_text(bool is_exact, Arena *arena, const ProtobufCMessageDescriptor *descriptor,
                        String text, String *bytes) {
    Reader r = {text.data,        text.data,        text.data + text.size,
                {.arena = arena}, {.arena = arena}, newlocale(LC_ALL_MASK, "C", (locale_t)0),
                is_exact};
    if (!r.numbers) {
        return status_out_of_memory();
    }
    arena_defer(arena, release_locale, r.numbers);
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0) {
        r.at += 3;
    }
    TRY(read_fields(&r, descriptor, -1, 0));
    *bytes = (String){text_string(&r.out), r.out.size};
    return OK;
}

Status message_from_text(Arena *arena, const ProtobufCMessageDescriptor *descriptor, String text,
                         String *bytes) {
    return read_text(false, arena, descriptor, text, bytes);
}

Status message_from_exact_text(Arena *arena, const ProtobufCMessageDescriptor *descriptor,
                               String text, String *bytes) {
    return read_text(true, arena, descriptor, text, bytes);
}

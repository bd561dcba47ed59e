// Between encoded strings and code points, case mapping, and scripts.
#include "ops/host/utf8.h"

#include <inttypes.h>

#ifdef RUNNEL_MINIMAL
#define UNICODE_OP(op, flags, operand_count, result_count) ABSENT_OP(op, "Unicode ops")

String utf8_change_case(Evaluation *e, String string, bool upper) {
    (void)e;
    (void)string;
    (void)upper;
    status_unwind(fail(RN_UNSUPPORTED, "this minimal build has no Unicode case mapping"));
}
#else
#define UNICODE_OP HOST_OP

#include <stdlib.h>
#include <strings.h>
#include <unicase.h>
#include <unictype.h>
#include <unistr.h>

typedef enum Encoding {
    UTF_8,
    UTF_16_BE,
    UTF_32_BE,
    UTF_16_LE,
    UTF_32_LE,
    LATIN_1,
    ASCII
} Encoding;

static Encoding encoding_of(const Op *op, const char *attribute) {
    static const struct {
        const char *name;
        Encoding encoding;
    } known[] = {{"utf8", UTF_8},        {"utf16be", UTF_16_BE}, {"utf32be", UTF_32_BE},
                 {"utf16le", UTF_16_LE}, {"utf32le", UTF_32_LE}, {"latin1", LATIN_1},
                 {"iso88591", LATIN_1},  {"ascii", ASCII},       {"usascii", ASCII}};
    String name = op_string(op, attribute, "UTF-8");
    char letters[16] = {0};
    for (size_t i = 0, size = 0; i < name.size && size + 1 < sizeof letters; i++) {
        if (!strchr("-_ ", name.data[i])) {
            letters[size++] = name.data[i];
        }
    }
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strcasecmp(letters, known[i].name) == 0) {
            return known[i].encoding;
        }
    }
    status_unwind(fail(RN_UNSUPPORTED, "the encoding \"%s\" is not supported", name.data));
}

static bool is_scalar_value(int64_t point) {
    return point >= 0 && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
}

static int64_t next_unit(String string, size_t *at, size_t size, bool big_endian) {
    if (string.size - *at < size) {
        *at = string.size;
        return UTF8_INVALID;
    }
    int64_t unit = 0;
    for (size_t i = 0; i < size; i++) {
        unit = unit << 8 | (uint8_t)string.data[*at + (big_endian ? i : size - 1 - i)];
    }
    *at += size;
    return unit;
}

static int32_t next_point(Encoding encoding, String string, size_t *at) {
    if (encoding == UTF_8) {
        return utf8_next(string, at);
    }
    if (encoding >= LATIN_1) {
        uint8_t byte = (uint8_t)string.data[(*at)++];
        return encoding == LATIN_1 || byte < 0x80 ? byte : UTF8_INVALID;
    }
    bool big_endian = encoding <= UTF_32_BE, wide = encoding == UTF_32_BE || encoding == UTF_32_LE;
    int64_t point = next_unit(string, at, wide ? 4 : 2, big_endian);
    if (!wide && point >= 0xd800 && point < 0xdc00) {
        size_t after = *at;
        int64_t low = next_unit(string, &after, 2, big_endian);
        if (low >= 0xdc00 && low <= 0xdfff) {
            point = 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00);
        }
        *at = point > 0xffff || low < 0 ? after : *at;
    }
    return is_scalar_value(point) ? (int32_t)point : UTF8_INVALID;
}

static void put_point(Text *text, Encoding encoding, uint32_t point) {
    uint8_t bytes[4] = {(uint8_t)(point >> 24), (uint8_t)(point >> 16), (uint8_t)(point >> 8),
                        (uint8_t)point};
    if (encoding == UTF_8) {
        text_append(text, bytes, (size_t)u8_uctomb(bytes, point, sizeof bytes));
    } else if (encoding == UTF_32_BE) {
        text_append(text, bytes, 4);
    } else if (point <= 0xffff) {
        text_append(text, bytes + 2, 2);
    } else {
        put_point(text, encoding, 0xd800 + ((point - 0x10000) >> 10));
        put_point(text, encoding, 0xdc00 + (point & 0x3ff));
    }
}

String utf8_change_case(Evaluation *e, String string, bool upper) {
    if (u8_check((const uint8_t *)string.data, string.size)) {
        Text valid = {.arena = e->scratch};
        for (size_t at = 0; at < string.size;) {
            int32_t point = utf8_next(string, &at);
            put_point(&valid, UTF_8, point < 0 ? REPLACEMENT_CHARACTER : (uint32_t)point);
        }
        string = (String){valid.data, valid.size};
    }
    size_t size = 0;
    uint8_t *changed = (upper ? u8_toupper : u8_tolower)((const uint8_t *)string.data, string.size,
                                                         NULL, NULL, NULL, &size);
    if (!changed) {
        status_unwind(status_out_of_memory());
    }
    arena_defer(e->scratch, free, changed);
    return host_keep(e, changed, size); // where it counts against the limit on memory
}

typedef struct Policy {
    enum { REPLACE, IGNORE, STRICT } errors;
    int32_t replacement;
    bool replace_controls;
} Policy;

static Policy policy_of(const Op *op) {
    static const char *const choices[] = {"replace", "ignore", "strict", NULL};
    int64_t replacement = op_int(op, "replacement_char", REPLACEMENT_CHARACTER);
    host_check(is_scalar_value(replacement), "replacement_char is not a code point");
    return (Policy){op_choice(op, "errors", choices, REPLACE), (int32_t)replacement,
                    op_bool(op, "replace_control_characters", false)};
}

// Whether the point, which may be replaced, stays.
static bool admit(const Policy *policy, int32_t *point, int64_t row) {
    if (*point >= (policy->replace_controls ? 0x20 : 0)) {
        return true;
    }
    host_check(policy->errors != STRICT, "row %" PRId64 " is not valid Unicode", row);
    *point = policy->replacement;
    return policy->errors == REPLACE;
}

// The third result, the offsets, is always there.
static Status infer_unicode_decode(Inference *in) {
    host_match(in, "input:string[*] -> _[?] i32[?] i64[?]");
    encoding_of(in->op, "input_encoding");
    host_set_result(in, 0, op_dtype(in->op, "Tsplits", DT_I64),
                    SHAPE(size_add(in->symbols, shape_count(host_shape(in, 0)), 1)));
    host_check(dtype_is_integer(in->results[0].dtype), "Tsplits must be an integer type");
    return OK;
}

static Status eval_unicode_decode(Evaluation *e) {
    Encoding encoding = encoding_of(e->op, "input_encoding");
    Policy policy = policy_of(e->op);
    Policy for_controls = policy; // which are no fault here, as they are when transcoding
    for_controls.errors = policy.errors == STRICT ? REPLACE : policy.errors;
    int64_t rows = operand_count(e, 0), bytes = 0, count = 0,
            *splits = NEW_ARRAY(e->scratch, int64_t, (size_t)rows + 1);
    for (int64_t row = 0; row < rows; row++) {
        bytes += (int64_t)operand_strings(e, 0)[row].size;
    }
    int32_t *points = host_scratch(e, bytes, sizeof *points);
    int64_t *offsets = host_scratch(e, bytes, sizeof *offsets);
    for (int64_t row = 0; row < rows; splits[++row] = count) {
        String string = operand_row(e, 0, row);
        for (size_t at = 0; at < string.size;) {
            offsets[count] = (int64_t)at;
            points[count] = next_point(encoding, string, &at);
            count += admit(points[count] < 0 ? &policy : &for_controls, &points[count], row);
        }
    }
    result_ints(e, 0, SHAPE(rows + 1), splits);
    result_copy(e, 1, SHAPE(count), points);
    result_copy(e, 2, SHAPE(count), offsets);
    return OK;
}

static Encoding output_encoding(const Op *op) {
    Encoding encoding = encoding_of(op, "output_encoding");
    host_check(encoding <= UTF_32_BE, "output_encoding must be UTF-8, UTF-16-BE or UTF-32-BE");
    return encoding;
}

static Status infer_unicode_encode(Inference *in) {
    host_match(in, "input_values:i32[?] input_splits:I[?]");
    host_check(host_shape(in, 1)->dims[0] != 0, "input_splits must not be empty");
    host_set_result(in, 0, DT_STRING, SHAPE(size_sub(in->symbols, host_shape(in, 1)->dims[0], 1)));
    return OK;
}

static Status eval_unicode_encode(Evaluation *e) {
    Encoding encoding = output_encoding(e->op);
    Policy policy = policy_of(e->op);
    const int64_t *splits = operand_splits(e, 1, operand_count(e, 0));
    Text text = {.arena = e->scratch};
    for (int64_t row = 0; row < e->results[0].shape.dims[0]; row++) {
        text.size = 0;
        for (int64_t i = splits[row]; i < splits[row + 1]; i++) {
            int32_t point = ((const int32_t *)e->operands[0].data)[i];
            point = is_scalar_value(point) ? point : UTF8_INVALID;
            if (admit(&policy, &point, row)) {
                put_point(&text, encoding, (uint32_t)point);
            }
        }
        ((String *)e->results[0].data)[row] = host_keep(e, text.data, text.size);
    }
    return OK;
}

static Status infer_unicode_transcode(Inference *in) {
    host_match(in, "input:string[...] -> string[...]");
    encoding_of(in->op, "input_encoding");
    return OK;
}

static Status eval_unicode_transcode(Evaluation *e) {
    Encoding from = encoding_of(e->op, "input_encoding"), to = output_encoding(e->op);
    Policy policy = policy_of(e->op);
    Text text = {.arena = e->scratch};
    for (int64_t row = 0, rows = operand_count(e, 0); row < rows; row++) {
        String string = operand_row(e, 0, row);
        text.size = 0;
        for (size_t at = 0; at < string.size;) {
            int32_t point = next_point(from, string, &at);
            if (admit(&policy, &point, row)) {
                put_point(&text, to, (uint32_t)point);
            }
        }
        ((String *)e->results[0].data)[row] = host_keep(e, text.data, text.size);
    }
    return OK;
}

// Unicode's names of the scripts, each at its number in ICU's UScriptCode.
static const char *const script_names[] = {
#include "ops/host/scripts.def"
};

static int32_t script_number(const char *name) {
    for (size_t i = 0; i < COUNT_OF(script_names); i++) {
        if (script_names[i] && strcmp(script_names[i], name) == 0) {
            return (int32_t)i;
        }
    }
    return -1;
}

static Status infer_unicode_script(Inference *in) {
    host_match(in, "input:i32[...] -> i32[...]");
    return OK;
}

static Status eval_unicode_script(Evaluation *e) {
    enum { REMEMBERED = 16, KNOWN_POINTS = 512 };
    struct {
        const char *name;
        int32_t number;
    } recent[REMEMBERED] = {{0}};
    // Zeros are right as they stand: code point 0 is of script 0.
    struct {
        int32_t point, number;
    } known[KNOWN_POINTS] = {{0}};
    const int32_t *points = e->operands[0].data;
    int32_t *out = e->results[0].data;
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        size_t place = (uint32_t)points[i] * 0x9e3779b1u / (UINT32_MAX / KNOWN_POINTS + 1);
        if (known[place].point == points[i]) {
            out[i] = known[place].number;
            continue;
        }
        if (points[i] < 0 || points[i] > 0x10ffff) {
            out[i] = -1;
            continue;
        }
        const uc_script_t *script = uc_script((ucs4_t)points[i]);
        const char *name = script ? script->name : "Unknown";
        size_t slot = (uintptr_t)script / sizeof *script % REMEMBERED;
        if (recent[slot].name != name) {
            recent[slot].name = name;
            recent[slot].number = script_number(name);
        }
        out[i] = known[place].number = recent[slot].number;
        known[place].point = points[i];
    }
    return OK;
}
#endif

UNICODE_OP(unicode_decode, OP_DYNAMIC, 1, 3);
UNICODE_OP(unicode_encode, 0, 2, 1);
UNICODE_OP(unicode_transcode, 0, 1, 1);
UNICODE_OP(unicode_script, 0, 1, 1);

const OpDef *const unicode_ops[] = {&unicode_decode_op, &unicode_encode_op, &unicode_transcode_op,
                                    &unicode_script_op, NULL};

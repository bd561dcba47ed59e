// Types as text.
#include "ir/text/syntax.h"

// The results of an op that nothing describes have this element type.
#define UNKNOWN_ELEMENT "!rn.unknown"

static const char *const dtype_words[DT_COUNT] = {
    [DT_BOOL] = "i1",
    [DT_I8] = "i8",
    [DT_I16] = "i16",
    [DT_I32] = "i32",
    [DT_I64] = "i64",
    [DT_U8] = "ui8",
    [DT_U16] = "ui16",
    [DT_U32] = "ui32",
    [DT_U64] = "ui64",
    [DT_F16] = "f16",
    [DT_BF16] = "bf16",
    [DT_F32] = "f32",
    [DT_F64] = "f64",
    [DT_C64] = "complex<f32>",
    [DT_C128] = "complex<f64>",
    [DT_STRING] = "!tf_type.string",
    [DT_VARIANT] = "!tf_type.variant",
    [DT_RESOURCE] = "!tf_type.resource",
};

// Element types that are stored as another, and keep their spelling.
static const struct {
    const char *spelling;
    DType dtype;
} spelled_types[] = {
#define TF(name) "!tf_type." name
    {"si8", DT_I8},
    {"si16", DT_I16},
    {"si32", DT_I32},
    {"si64", DT_I64},
    {TF("qint8"), DT_I8},
    {TF("qint16"), DT_I16},
    {TF("qint32"), DT_I32},
    {TF("quint8"), DT_U8},
    {TF("quint16"), DT_U16},
    {TF("boolref"), DT_BOOL},
    {TF("int8ref"), DT_I8},
    {TF("int16ref"), DT_I16},
    {TF("int32ref"), DT_I32},
    {TF("int64ref"), DT_I64},
    {TF("uint8ref"), DT_U8},
    {TF("uint16ref"), DT_U16},
    {TF("uint32ref"), DT_U32},
    {TF("uint64ref"), DT_U64},
    {TF("halfref"), DT_F16},
    {TF("bfloat16ref"), DT_BF16},
    {TF("f32ref"), DT_F32},
    {TF("f64ref"), DT_F64},
    {TF("complex64ref"), DT_C64},
    {TF("complex128ref"), DT_C128},
    {TF("stringref"), DT_STRING},
#undef TF
};

const char *dtype_word(DType dtype) {
    return dtype_words[dtype];
}

DType dtype_from_word(String word) {
    for (DType dtype = DT_BOOL; dtype < DT_OPAQUE; dtype++) {
        if (string_is(word, dtype_words[dtype])) {
            return dtype;
        }
    }
    return DT_NONE;
}

// ---- Parsing ----

static Type parse_nested(Scanner *s);

bool parse_dimensions(Scanner *s, Shape *shape, bool last_has_x) {
    *shape = SCALAR_SHAPE;
    if (scan_take(s, '*')) {
        *shape = UNKNOWN_SHAPE;
        if (last_has_x) {
            scan_expect(s, 'x');
        }
        return true;
    }
    bool fits = true;
    while (is_digit(scan_peek(s)) || scan_peek(s) == '?' || scan_peek(s) == '-') {
        const char *start = s->at;
        Size size = SIZE_UNKNOWN;
        if (!scan_take(s, '?') && (last_has_x || !scan_take_text(s, "-1"))) {
            // By character, since 0xf32 is no hexadecimal number here.
            for (size = 0; s->at < s->end && is_digit(*s->at); s->at++) {
                if (size > (INT64_MAX - 9) / 10) {
                    scan_fail(s, start, "the size is too large");
                }
                size = size * 10 + (*s->at - '0');
            }
        }
        if (s->at == start) {
            scan_fail(s, start, "a size cannot be negative");
        }
        fits = fits && shape->rank < MAX_RANK;
        if (fits) {
            shape->dims[shape->rank++] = size;
        }
        if (last_has_x) {
            scan_expect(s, 'x');
        } else if (!scan_take(s, 'x')) {
            break;
        }
    }
    return fits;
}

// A type that is only its text, which begins at `start`; its name has been read.
static Type parse_spelled(Scanner *s, const char *start) {
    if (s->at < s->end && *s->at == '<') {
        scan_balanced(s);
    }
    String text = scan_expand(s, start, s->at);
    Type type = {.kind = TYPE_ELEMENT, .dtype = dtype_from_word(text)};
    if (type.dtype != DT_NONE) {
        return type;
    }
    type.spelling = text.data;
    for (size_t i = 0; i < COUNT_OF(spelled_types); i++) {
        if (string_is(text, spelled_types[i].spelling)) {
            type.dtype = spelled_types[i].dtype;
            return type;
        }
    }
    type.kind = TYPE_OPAQUE;
    type.dtype = DT_OPAQUE;
    return type;
}

static Type parse_tensor(Scanner *s, const char *start) {
    const char *bracket = scan_here(s);
    scan_expect(s, '<');
    Shape shape;
    bool fits = parse_dimensions(s, &shape, true);
    const char *element = scan_here(s);
    Type type = parse_nested(s);
    if (type.kind != TYPE_ELEMENT && type.kind != TYPE_OPAQUE) {
        scan_fail(s, element, "this is not an element type");
    }
    if (!fits || scan_peek(s) == ',') {
        s->at = bracket;
        return parse_spelled(s, start);
    }
    scan_expect(s, '>');
    type.kind = TYPE_TENSOR;
    type.shape = shape;
    return type;
}

static void parse_type_list(Scanner *s, TypeList *types, char close) {
    for (size_t i = 0; scan_list(s, i, close); i++) {
        ARRAY_PUSH(s->scratch, *types, parse_type(s));
    }
}

void parse_result_types(Scanner *s, TypeList *types) {
    if (scan_take(s, '(')) {
        parse_type_list(s, types, ')');
    } else {
        ARRAY_PUSH(s->scratch, *types, parse_type(s));
    }
}

static void set_parts(Scanner *s, Type *type, const TypeList *parts) {
    const Type **copy = NEW_ARRAY(s->arena, const Type *, parts->count);
    for (size_t i = 0; i < parts->count; i++) {
        copy[i] = parts->at[i];
    }
    type->parts = copy;
    type->part_count = (int)parts->count;
}

static Type parse_function_type(Scanner *s) {
    TypeList parts = {0};
    parse_result_types(s, &parts);
    Type type = {.kind = TYPE_FUNCTION, .input_count = (int)parts.count};
    if (!scan_take_text(s, "->")) {
        scan_fail(s, s->at, "expected '->'");
    }
    parse_result_types(s, &parts);
    set_parts(s, &type, &parts);
    return type;
}

static Type parse_handle(Scanner *s, DType dtype) {
    Type type = {.kind = TYPE_ELEMENT, .dtype = dtype};
    if (s->at < s->end && *s->at == '<') {
        s->at++;
        TypeList parts = {0};
        parse_type_list(s, &parts, '>');
        set_parts(s, &type, &parts);
    }
    return type;
}

static void storage_range(bool is_signed, int bits, int64_t *min, int64_t *max) {
    *min = is_signed ? -(int64_t)(UINT64_MAX >> (64 - bits) >> 1) - 1 : 0;
    *max = (int64_t)(UINT64_MAX >> (64 - bits) >> (is_signed || bits == 64));
}

// The `i8<-127:127>` of a quantised type. DT_NONE for any other storage.
static DType parse_storage(Scanner *s, Quant *quant) {
    bool is_signed = !scan_take(s, 'u');
    scan_take(s, 's');
    scan_take(s, 'i');
    int64_t bits = is_digit(scan_peek(s)) ? scan_integer(s) : 0;
    if (bits < 1 || bits > 64) {
        return DT_NONE;
    }
    quant->bits = (int)bits;
    storage_range(is_signed, quant->bits, &quant->min, &quant->max);
    if (scan_take(s, '<')) {
        const char *start = s->at;
        int64_t min = scan_integer(s);
        scan_expect(s, ':');
        int64_t max = scan_integer(s);
        scan_expect(s, '>');
        if (min < quant->min || max > quant->max || min >= max) {
            scan_fail(s, start, "the range does not suit the storage type");
        }
        quant->min = min;
        quant->max = max;
    }
    return (is_signed ? DT_I8 : DT_U8) + (bits > 8) + (bits > 16) + (bits > 32);
}

static void parse_scales(Scanner *s, Quant *quant) {
    ARRAY(double) scales = {0};
    ARRAY(int64_t) zero_points = {0};
    do {
        ARRAY_PUSH(s->arena, scales, number_as_float(s, scan_number(s), DT_F64));
        ARRAY_PUSH(s->arena, zero_points, scan_take(s, ':') ? scan_integer(s) : 0);
    } while (quant->axis >= 0 && scan_take(s, ','));
    quant->count = scales.count;
    quant->scales = scales.at;
    quant->zero_points = zero_points.at;
}

// False for the forms that Quant cannot hold, such as scales by block.
static bool parse_quantized(Scanner *s, Type *type) {
    Quant *quant = NEW(s->arena, Quant);
    *type = (Type){.kind = TYPE_ELEMENT, .quant = quant};
    scan_expect(s, '<');
    type->dtype = parse_storage(s, quant);
    if (type->dtype == DT_NONE) {
        return false;
    }
    scan_expect(s, ':');
    quant->expressed = dtype_from_word(scan_word(s));
    quant->axis = -1;
    if (scan_take(s, ':')) {
        int64_t axis = is_digit(scan_peek(s)) ? scan_integer(s) : MAX_RANK;
        if (axis >= MAX_RANK) {
            return false;
        }
        quant->axis = (int)axis;
    }
    if (!dtype_is_float(quant->expressed)) {
        return false;
    }
    scan_expect(s, ',');
    if (quant->axis >= 0) {
        scan_expect(s, '{');
    }
    parse_scales(s, quant);
    if (quant->axis >= 0) {
        scan_expect(s, '}');
    }
    scan_expect(s, '>');
    return true;
}

static Type parse_dialect_type(Scanner *s) {
    String name = scan_sigil_name(s);
    const String *alias = scan_alias(s, name);
    if (alias) {
        ScanPlace place = scan_divert(s, name.data, *alias);
        Type type = parse_nested(s);
        scan_resume(s, place);
        return type;
    }
    if (string_is(name, "!tf_executor.control")) {
        return (Type){.kind = TYPE_CONTROL};
    }
    if (string_is(name, UNKNOWN_ELEMENT)) {
        return (Type){.kind = TYPE_ELEMENT};
    }
    DType dtype = dtype_from_word(name);
    if (dtype == DT_VARIANT || dtype == DT_RESOURCE) {
        return parse_handle(s, dtype);
    }
    Type type;
    if (string_is(name, "!quant.uniform") && parse_quantized(s, &type)) {
        return type;
    }
    s->at = name.data + name.size;
    return parse_spelled(s, name.data);
}

// Whether MLIR has a type of this name, such as i4, f8E5M2 or memref.
static bool is_builtin_type(String word) {
    static const char *const names[] = {"complex", "index", "memref", "tuple", "vector", "tf32"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (string_is(word, names[i])) {
            return true;
        }
    }
    size_t letters = word.size > 2 && word.data[1] == 'i' && strchr("su", word.data[0]) ? 2 : 1;
    return word.size > letters && strchr("if", word.data[letters - 1]) &&
           is_digit(word.data[letters]);
}

static Type parse_named_type(Scanner *s) {
    String word = scan_word(s);
    if (string_is(word, "tensor")) {
        return parse_tensor(s, word.data);
    }
    if (string_is(word, "none")) {
        return (Type){.kind = TYPE_NONE};
    }
    DType dtype = dtype_from_word(word);
    if (dtype != DT_NONE) {
        return (Type){.kind = TYPE_ELEMENT, .dtype = dtype};
    }
    if (!is_builtin_type(word)) {
        scan_fail(s, word.data, "expected a type");
    }
    return parse_spelled(s, word.data);
}

static Type parse_nested(Scanner *s) {
    scan_enter(s);
    char first = scan_peek(s);
    Type type = first == '('   ? parse_function_type(s)
                : first == '!' ? parse_dialect_type(s)
                               : parse_named_type(s);
    scan_leave(s);
    return type;
}

// The text of the type that is next, if it is a short one without subtypes; else empty.
static String simple_type_text(Scanner *s) {
    enum { LONGEST = 80 };
    const char *start = scan_here(s);
    const char *limit = s->end - start > LONGEST ? start + LONGEST : s->end;
    const char *at = start + (start < limit && *start == '!');
    while (at < limit && is_word_char(*at)) {
        at++;
    }
    if (at < limit && *at == '<' && at > start) {
        for (at++; at < limit && (is_word_char(*at) || *at == '?' || *at == '*' || *at == '!');) {
            at++;
        }
        return (String){start, at < limit && *at == '>' ? at + 1 - start : 0};
    }
    return (String){start, at < limit && *start != 't' ? at - start : 0};
}

const Type *parse_type(Scanner *s) {
    // A model repeats a few types many times.
    String text = simple_type_text(s);
    const Type *known = text.size > 0 ? table_get(&s->types, text) : NULL;
    if (known) {
        s->at += text.size;
        return known;
    }
    Type *type = NEW(s->arena, Type);
    *type = parse_nested(s);
    if (s->at == text.data + text.size && type->part_count == 0 && !type->quant) {
        table_set(&s->types, text, type);
    }
    return type;
}

// ---- Printing ----

void print_dimensions(Text *out, const Shape *shape, bool last_has_x) {
    if (shape->rank == RANK_UNKNOWN) {
        text_puts(out, last_has_x ? "*x" : "*");
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] >= 0) {
            text_integer(out, shape->dims[axis]);
        } else {
            print_char(out, '?');
        }
        if (last_has_x || axis + 1 < shape->rank) {
            print_char(out, 'x');
        }
    }
}

static void print_types(Text *out, const Type *const *types, int count) {
    for (int i = 0; i < count; i++) {
        print_comma(out, i);
        ir_print_type(out, types[i]);
    }
}

void print_result_types(Text *out, const Type *const *types, int count) {
    if (count == 1 && types[0]->kind != TYPE_FUNCTION) {
        ir_print_type(out, types[0]);
        return;
    }
    print_char(out, '(');
    print_types(out, types, count);
    print_char(out, ')');
}

static void print_quantized(Text *out, DType storage, const Quant *quant) {
    bool is_signed = dtype_is_signed(storage);
    int bits = quant->bits > 0 ? quant->bits : 8 * (int)dtype_size(storage);
    text_printf(out, "!quant.uniform<%c%d", is_signed ? 'i' : 'u', bits);
    int64_t min = 0;
    int64_t max = 0;
    storage_range(is_signed, bits, &min, &max);
    if (quant->min != min || quant->max != max) {
        text_printf(out, "<%lld:%lld>", (long long)quant->min, (long long)quant->max);
    }
    text_printf(out, ":%s", dtype_word(quant->expressed));
    if (quant->axis >= 0) {
        text_printf(out, ":%d", quant->axis);
    }
    text_puts(out, quant->axis >= 0 ? ", {" : ", ");
    for (size_t i = 0; i < quant->count; i++) {
        text_puts(out, i > 0 ? "," : "");
        print_float(out, DT_F64, quant->scales[i]);
        if (quant->zero_points[i] != 0) {
            print_char(out, ':');
            text_integer(out, quant->zero_points[i]);
        }
    }
    text_puts(out, quant->axis >= 0 ? "}>" : ">");
}

static void print_element(Text *out, const Type *type) {
    if (type->quant) {
        print_quantized(out, type->dtype, type->quant);
    } else if (type->spelling) {
        text_puts(out, type->spelling);
    } else {
        text_puts(out, dtype_words[type->dtype] ? dtype_words[type->dtype] : UNKNOWN_ELEMENT);
        if (type->part_count > 0) {
            print_char(out, '<');
            print_types(out, type->parts, type->part_count);
            print_char(out, '>');
        }
    }
}

void ir_print_type(Text *out, const Type *type) {
    switch (type ? type->kind : TYPE_NONE) {
    case TYPE_TENSOR:
        text_append(out, "tensor<", 7);
        print_dimensions(out, &type->shape, true);
        print_element(out, type);
        print_char(out, '>');
        break;
    case TYPE_ELEMENT:
    case TYPE_OPAQUE:
        print_element(out, type);
        break;
    case TYPE_FUNCTION:
        print_char(out, '(');
        print_types(out, type->parts, type->input_count);
        text_puts(out, ") -> ");
        print_result_types(out, type->part_count > 0 ? type->parts + type->input_count : NULL,
                           type->part_count - type->input_count);
        break;
    case TYPE_NONE:
        text_puts(out, "none");
        break;
    case TYPE_CONTROL:
        text_puts(out, "!tf_executor.control");
        break;
    }
}

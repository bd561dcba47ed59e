// Attributes as text.
#include "ir/text/syntax.h"

#include <inttypes.h>
#include <stdlib.h>

// ---- Parsing ----

static Attr *new_attr(Scanner *s, AttrKind kind) {
    Attr *attr = NEW(s->arena, Attr);
    attr->kind = kind;
    return attr;
}

static const Type *parse_optional_type(Scanner *s) {
    return scan_take(s, ':') ? parse_type(s) : NULL;
}

const Attr *opaque_attr(Scanner *s, const char *start, const char *end, const Type *type) {
    Attr *attr = new_attr(s, ATTR_OPAQUE);
    attr->string = scan_expand(s, start, end);
    attr->type = type;
    return attr;
}

static const Attr *parse_opaque(Scanner *s, const char *start) {
    if (s->at < s->end && (*s->at == '<' || *s->at == '(')) {
        scan_balanced(s);
    }
    const char *end = s->at;
    return opaque_attr(s, start, end, parse_optional_type(s));
}

static const Attr *number_attr(Scanner *s, Number number, const char *end, const Type *type) {
    DType dtype = type ? type->dtype : number.is_float ? DT_F64 : DT_I64;
    if (type && (type->kind != TYPE_ELEMENT || dtype > DT_F64)) {
        return opaque_attr(s, number.at, end, type);
    }
    if (dtype == DT_BOOL) {
        return attr_bool(number_as_integer(s, number, dtype) != 0);
    }
    Attr *attr = new_attr(s, dtype_is_float(dtype) ? ATTR_FLOAT : ATTR_INT);
    if (attr->kind == ATTR_FLOAT) {
        attr->real = number_as_float(s, number, dtype);
    } else {
        uint64_t stored = 0;
        element_set_int(dtype, &stored, 0, number_as_integer(s, number, dtype));
        attr->integer = element_get_int(dtype, &stored, 0);
    }
    if ((dtype != DT_F32 && dtype != DT_I64) || (type && type->spelling)) {
        attr->type = type ? type : type_element(s->arena, dtype);
    }
    return attr;
}

typedef ARRAY(const Attr *) AttrArray;

static const Attr *parse_array(Scanner *s) {
    AttrArray elements = {0};
    for (size_t i = 0; scan_list(s, i, ']'); i++) {
        ARRAY_PUSH(s->scratch, elements, parse_attr(s));
    }
    return attr_array(s->arena, elements.at, elements.count);
}

// array<i32: 1, 2>
static const Attr *parse_typed_array(Scanner *s) {
    scan_expect(s, '<');
    const Type *type = parse_type(s);
    AttrArray elements = {0};
    scan_take(s, ':');
    for (size_t i = 0; scan_list(s, i, '>'); i++) {
        bool is_true = scan_take_word(s, "true");
        if (is_true || scan_take_word(s, "false")) {
            ARRAY_PUSH(s->arena, elements, attr_bool(is_true));
        } else {
            Number number = scan_number(s);
            ARRAY_PUSH(s->arena, elements, number_attr(s, number, s->at, type));
        }
    }
    Attr *attr = new_attr(s, ATTR_ARRAY);
    attr->type = type;
    attr->array.at = elements.at;
    attr->array.count = elements.count;
    return attr;
}

void parse_entries(Scanner *s, NamedAttrs *entries) {
    scan_expect(s, '{');
    for (size_t i = 0; scan_list(s, i, '}'); i++) {
        const char *start = scan_here(s);
        String name = scan_peek(s) == '"' ? scan_string(s) : scan_word(s);
        if (name.size == 0 || memchr(name.data, 0, name.size)) {
            scan_fail(s, start, "expected an attribute's name");
        }
        TableEntry *interned = table_entry(&s->names, name);
        if (!interned->value) {
            interned->value = arena_copy(s->arena, name.data, name.size);
        }
        NamedAttr entry = {interned->value, NULL};
        entry.value = scan_take(s, '=') ? parse_attr(s) : attr_unit();
        ARRAY_PUSH(s->scratch, *entries, entry);
    }
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const NamedAttr *)a)->name, ((const NamedAttr *)b)->name);
}

static bool is_sorted(AttrList entries) {
    for (size_t i = 1; i < entries.count; i++) {
        if (compare_entries(&entries.at[i - 1], &entries.at[i]) >= 0) {
            return false;
        }
    }
    return true;
}

AttrList finish_entries(Scanner *s, const char *at, NamedAttrs *entries) {
    AttrList list = {entries->at, entries->count};
    if (is_sorted(list)) {
        return list;
    }
    qsort(entries->at, entries->count, sizeof *entries->at, compare_entries);
    for (size_t i = 1; i < list.count; i++) {
        if (compare_entries(&list.at[i - 1], &list.at[i]) == 0) {
            scan_fail(s, at, "the attribute '%s' is given twice", list.at[i].name);
        }
    }
    return list;
}

static const Attr *parse_dict(Scanner *s) {
    const char *start = scan_here(s);
    NamedAttrs entries = {0};
    parse_entries(s, &entries);
    return attr_dict(s->arena, finish_entries(s, start, &entries));
}

static const Attr *parse_symbol(Scanner *s) {
    const char *start = s->at;
    String name = scan_symbol(s);
    const char *end = NULL;
    while (scan_take_text(s, "::")) {
        scan_symbol(s);
        end = s->at;
    }
    return end ? opaque_attr(s, start, end, NULL) : attr_symbol(s->arena, name);
}

// #tf_type.func<@name, {...}>
static const Attr *parse_function_reference(Scanner *s) {
    scan_expect(s, '<');
    Attr *attr = new_attr(s, ATTR_SYMBOL);
    String name = scan_symbol(s);
    attr->string = (String){arena_copy(s->arena, name.data, name.size), name.size};
    scan_expect(s, ',');
    attr->dict = parse_dict(s)->dict;
    if (attr->dict.count == 0) {
        // An empty list that is there, unlike that of a plain symbol.
        attr->dict.at = NEW(s->arena, NamedAttr);
    }
    scan_expect(s, '>');
    return attr;
}

static const Attr *parse_dialect_attr(Scanner *s) {
    String name = scan_sigil_name(s);
    const String *alias = scan_alias(s, name);
    if (alias) {
        ScanPlace place = scan_divert(s, name.data, *alias);
        const Attr *attr = parse_attr(s);
        scan_resume(s, place);
        return attr;
    }
    if (string_is(name, "#tf_type.func")) {
        return parse_function_reference(s);
    }
    if (string_is(name, "#rn.program")) {
        return parse_program(s);
    }
    if (string_is(name, "#tf_type.shape")) {
        Shape shape;
        scan_expect(s, '<');
        if (parse_dimensions(s, &shape, false)) {
            scan_expect(s, '>');
            return attr_shape(s->arena, shape);
        }
        s->at = name.data + name.size;
    }
    return parse_opaque(s, name.data);
}

static const Attr *parse_named_attr(Scanner *s) {
    String word = scan_word(s);
    if (string_is(word, "true") || string_is(word, "false")) {
        return attr_bool(word.data[0] == 't');
    }
    if (string_is(word, "dense")) {
        return parse_dense(s, word.data);
    }
    if (string_is(word, "dense_resource")) {
        return parse_dense_resource(s, word.data);
    }
    if (string_is(word, "array")) {
        return parse_typed_array(s);
    }
    if (string_is(word, "unit")) {
        return attr_unit();
    }
    if (string_is(word, "loc") || string_is(word, "sparse") || string_is(word, "affine_map") ||
        string_is(word, "strided")) {
        return parse_opaque(s, word.data);
    }
    if (word.size == 0 && scan_peek(s) != '!' && scan_peek(s) != '(') {
        scan_fail(s, word.data, "expected an attribute's value");
    }
    s->at = word.data;
    return attr_type(s->arena, parse_type(s));
}

static const Attr *parse_any_attr(Scanner *s) {
    char first = scan_peek(s);
    if (first == '"') {
        const char *start = s->at;
        String string = scan_string(s);
        const char *end = s->at;
        const Type *type = parse_optional_type(s);
        return type ? opaque_attr(s, start, end, type) : attr_string(s->arena, string);
    }
    if (is_digit(first) || first == '-') {
        Number number = scan_number(s);
        const char *end = s->at;
        return number_attr(s, number, end, parse_optional_type(s));
    }
    if (scan_take(s, '[')) {
        return parse_array(s);
    }
    return first == '{'   ? parse_dict(s)
           : first == '@' ? parse_symbol(s)
           : first == '#' ? parse_dialect_attr(s)
                          : parse_named_attr(s);
}

const Attr *parse_attr(Scanner *s) {
    scan_enter(s);
    const Attr *attr = parse_any_attr(s);
    scan_leave(s);
    return attr;
}

// ---- Printing ----

static void print_name(Text *out, String name) {
    bool is_word = name.size > 0 && is_letter(name.data[0]);
    for (size_t i = 1; is_word && i < name.size; i++) {
        is_word = is_word_char(name.data[i]);
    }
    if (is_word) {
        text_append(out, name.data, name.size);
    } else {
        print_quoted(out, name);
    }
}

void print_symbol(Text *out, String name) {
    print_char(out, '@');
    print_name(out, name);
}

static bool is_listed(const char *name, const char *const *names) {
    for (; names && *names; names++) {
        if (strcmp(name, *names) == 0) {
            return true;
        }
    }
    return false;
}

bool print_entries(Text *out, const char *prefix, AttrList entries, const char *const *skip,
                   const PrintOptions *options) {
    NamedAttr few[16];
    if (!is_sorted(entries)) {
        NamedAttr *sorted =
            entries.count <= COUNT_OF(few) ? few : NEW_ARRAY(out->arena, NamedAttr, entries.count);
        memcpy(sorted, entries.at, entries.count * sizeof *sorted);
        qsort(sorted, entries.count, sizeof *sorted, compare_entries);
        entries.at = sorted;
    }
    size_t printed = 0;
    for (size_t i = 0; i < entries.count; i++) {
        if (is_listed(entries.at[i].name, skip)) {
            continue;
        }
        if (printed == 0) {
            text_puts(out, prefix);
            print_char(out, '{');
        }
        print_comma(out, printed++);
        print_name(out, string_from(entries.at[i].name));
        if (entries.at[i].value->kind != ATTR_UNIT) {
            text_append(out, " = ", 3);
            print_attr(out, entries.at[i].value, options);
        }
    }
    if (printed > 0) {
        print_char(out, '}');
    }
    return printed > 0;
}

static void print_dict(Text *out, AttrList entries, const PrintOptions *options) {
    if (!print_entries(out, "", entries, NULL, options)) {
        text_puts(out, "{}");
    }
}

// An attribute without the ` : type` that follows numbers and opaque text.
static void print_untyped(Text *out, const Attr *attr, const PrintOptions *options);

static void print_array(Text *out, const Attr *attr, const PrintOptions *options) {
    if (attr->type) {
        text_puts(out, "array<");
        ir_print_type(out, attr->type);
        text_puts(out, attr->array.count > 0 ? ": " : "");
    } else {
        print_char(out, '[');
    }
    for (size_t i = 0; i < attr->array.count; i++) {
        const Attr *element = attr->array.at[i];
        print_comma(out, i);
        if (attr->type || (element->kind == ATTR_INT && !element->type)) {
            print_untyped(out, element, options);
        } else {
            print_attr(out, element, options);
        }
    }
    print_char(out, attr->type ? '>' : ']');
}

static void print_untyped(Text *out, const Attr *attr, const PrintOptions *options) {
    switch (attr->kind) {
    case ATTR_UNIT:
        text_puts(out, "unit");
        break;
    case ATTR_BOOL:
        text_puts(out, attr->integer ? "true" : "false");
        break;
    case ATTR_INT:
        if (attr->type && attr->type->dtype == DT_U64) {
            text_printf(out, "%" PRIu64, (uint64_t)attr->integer);
        } else {
            text_integer(out, attr->integer);
        }
        break;
    case ATTR_FLOAT:
        print_float(out, attr->type ? attr->type->dtype : DT_F32, attr->real);
        break;
    case ATTR_STRING:
        print_quoted(out, attr->string);
        break;
    case ATTR_TYPE:
        ir_print_type(out, attr->type);
        break;
    case ATTR_SHAPE:
        text_puts(out, "#tf_type.shape<");
        print_dimensions(out, &attr->type->shape, false);
        print_char(out, '>');
        break;
    case ATTR_SYMBOL:
        text_puts(out, attr->dict.at ? "#tf_type.func<" : "");
        print_symbol(out, attr->string);
        if (attr->dict.at) {
            text_puts(out, ", ");
            print_dict(out, attr->dict, options);
            print_char(out, '>');
        }
        break;
    case ATTR_ARRAY:
        print_array(out, attr, options);
        break;
    case ATTR_DICT:
        print_dict(out, attr->dict, options);
        break;
    case ATTR_CONSTANT:
        print_dense(out, attr->constant, options);
        break;
    case ATTR_PROGRAM:
        print_program(out, attr->program);
        break;
    case ATTR_OPAQUE:
        text_append(out, attr->string.data, attr->string.size);
        break;
    }
}

void print_attr(Text *out, const Attr *attr, const PrintOptions *options) {
    print_untyped(out, attr, options);
    bool is_number = attr->kind == ATTR_INT || attr->kind == ATTR_FLOAT;
    if (attr->type && (is_number || attr->kind == ATTR_OPAQUE)) {
        text_append(out, " : ", 3);
        ir_print_type(out, attr->type);
    } else if (is_number) {
        text_puts(out, attr->kind == ATTR_INT ? " : i64" : " : f32");
    }
}

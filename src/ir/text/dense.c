// Constant tensors as text: dense<...> and dense_resource<...>.
#include "ir/text/syntax.h"

#include <inttypes.h>

// As in MLIR, a constant with more elements is printed as its bytes.
enum { MOST_DECIMAL_ELEMENTS = 100 };

// Hexadecimal is converted in blocks of a fixed size, which compilers vectorise.
enum { HEX_BLOCK = 512 };

static DType part_dtype(DType complex) {
    return complex == DT_C64 ? DT_F32 : DT_F64;
}

// ---- Parsing ----

static void parse_element(Scanner *s, DType dtype, void *data, size_t index) {
    if (dtype == DT_STRING) {
        String string = scan_string(s);
        string.data = arena_copy(s->arena, string.data, string.size);
        ((String *)data)[index] = string;
    } else if (dtype_is_complex(dtype)) {
        scan_expect(s, '(');
        parse_element(s, part_dtype(dtype), data, 2 * index);
        scan_expect(s, ',');
        parse_element(s, part_dtype(dtype), data, 2 * index + 1);
        scan_expect(s, ')');
    } else if (dtype_is_float(dtype)) {
        element_set(dtype, data, index, number_as_float(s, scan_number(s), dtype));
    } else if (dtype == DT_BOOL && scan_take_word(s, "true")) {
        element_set_int(dtype, data, index, 1);
    } else if (dtype == DT_BOOL && scan_take_word(s, "false")) {
        element_set_int(dtype, data, index, 0);
    } else {
        element_set_int(dtype, data, index, number_as_integer(s, scan_number(s), dtype));
    }
}

static void parse_rows(Scanner *s, const Type *type, int axis, void *data, size_t *index) {
    if (axis == type->shape.rank) {
        parse_element(s, type->dtype, data, (*index)++);
        return;
    }
    const char *start = scan_here(s);
    scan_expect(s, '[');
    Size count = 0;
    for (; scan_list(s, count, ']') && ++count <= type->shape.dims[axis];) {
        parse_rows(s, type, axis + 1, data, index);
    }
    if (count != type->shape.dims[axis]) {
        scan_fail(s, start, "the elements do not have the shape of %s", describe_type(type).text);
    }
}

// Text holds elements in little-endian order.
static void swap_if_big_endian(DType dtype, unsigned char *bytes, size_t size) {
    size_t width = dtype_size(dtype_is_complex(dtype) ? part_dtype(dtype) : dtype);
    for (size_t at = 0; __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ && at < size; at += width) {
        for (size_t i = 0; i < width / 2; i++) {
            unsigned char byte = bytes[at + i];
            bytes[at + i] = bytes[at + width - 1 - i];
            bytes[at + width - 1 - i] = byte;
        }
    }
}

static bool decode_block(const unsigned char *restrict digits, unsigned char *restrict bytes) {
    unsigned char values[2 * HEX_BLOCK];
    unsigned char bad = 0;
    for (int i = 0; i < 2 * HEX_BLOCK; i++) {
        unsigned char digit = digits[i] - '0';
        unsigned char letter = (digits[i] | 32) - 'a';
        bad |= (digit > 9) & (letter > 5);
        values[i] = digit > 9 ? letter + 10 : digit;
    }
    for (int i = 0; i < HEX_BLOCK; i++) {
        bytes[i] = values[2 * i] * 16 + values[2 * i + 1];
    }
    return !bad;
}

// `skip` bytes of the "0x..." precede the elements.
static Constant *decode_hex(Scanner *s, const char *at, String hex, size_t skip, const Type *type) {
    size_t first = 2 + 2 * skip;
    if (hex.size < first || hex.size % 2 != 0 || memcmp(hex.data, "0x", 2) != 0) {
        scan_fail(s, at, "expected \"0x\" and pairs of hexadecimal digits");
    }
    size_t size = (hex.size - first) / 2;
    unsigned char *bytes = arena_buffer(s->arena, size);
    bool bad = false;
    for (size_t done = 0; done < size; done += HEX_BLOCK) {
        unsigned char digits[2 * HEX_BLOCK];
        unsigned char block[HEX_BLOCK];
        size_t count = size - done < HEX_BLOCK ? size - done : HEX_BLOCK;
        memcpy(digits, hex.data + first + 2 * done, 2 * count);
        memset(digits + 2 * count, '0', sizeof digits - 2 * count);
        bad |= !decode_block(digits, block);
        memcpy(bytes + done, block, count);
    }
    if (bad) {
        scan_fail(s, at, "expected hexadecimal digits");
    }
    size_t count = (size_t)shape_count(&type->shape);
    size_t width = dtype_size(type->dtype);
    if (type->dtype == DT_BOOL && (size == count || size == (count + 7) / 8)) {
        bool *flags = arena_buffer(s->arena, count);
        for (size_t i = 0; i < count; i++) {
            flags[i] = size == count ? bytes[i] != 0 : bytes[i / 8] >> (i % 8) & 1;
        }
        return constant_adopt(s->arena, type, flags);
    }
    if (size != count * width && size != width) {
        scan_fail(s, at, "%zu bytes do not make a %s", size, describe_type(type).text);
    }
    swap_if_big_endian(type->dtype, bytes, size);
    if (type->dtype == DT_BOOL) {
        bytes[0] = bytes[0] != 0;
    }
    return size == count * width ? constant_adopt(s->arena, type, bytes)
                                 : constant_splat(s->arena, type, bytes);
}

static Constant *parse_splat(Scanner *s, const Type *type) {
    size_t count = (size_t)shape_count(&type->shape);
    void *element = arena_alloc(s->arena, 1, dtype_size(type->dtype));
    parse_element(s, type->dtype, element, 0);
    if (count == 1) {
        return constant_adopt(s->arena, type, element);
    }
    if (type->dtype != DT_STRING) {
        return constant_splat(s->arena, type, element);
    }
    scan_spend(s, count * sizeof(String));
    String *strings = NEW_ARRAY(s->arena, String, count);
    for (size_t i = 0; i < count; i++) {
        strings[i] = *(const String *)element;
    }
    return constant_adopt(s->arena, type, strings);
}

static Constant *parse_elements(Scanner *s, const Type *type, size_t text_size) {
    const char *start = scan_here(s);
    size_t count = (size_t)shape_count(&type->shape);
    char first = scan_peek(s);
    if (first == '"' && type->dtype != DT_STRING) {
        return decode_hex(s, start, scan_string(s), 0, type);
    }
    if (first != '[' && first != '>') {
        return parse_splat(s, type);
    }
    if (count > (first == '>' ? 0 : text_size)) {
        scan_fail(s, start, "there are too few elements for %s", describe_type(type).text);
    }
    void *data = arena_alloc(s->arena, count, dtype_size(type->dtype));
    size_t index = 0;
    if (first == '[') {
        parse_rows(s, type, 0, data, &index);
    }
    return constant_adopt(s->arena, type, data);
}

// The `<...> : type` of a constant. Returns NULL, and an opaque attribute, where no Constant can
// have that type. Otherwise `inside` is what the brackets hold, and the closing one.
static const Type *parse_frame(Scanner *s, const char *start, String *inside, const Attr **opaque) {
    if (scan_peek(s) != '<') {
        scan_expect(s, '<');
    }
    const char *from = s->at + 1;
    scan_balanced(s);
    const char *end = s->at;
    *inside = (String){from, end - from};
    scan_expect(s, ':');
    const char *type_at = scan_here(s);
    const Type *type = parse_type(s);
    if (type->kind != TYPE_OPAQUE &&
        (type->kind != TYPE_TENSOR || !shape_is_static(&type->shape))) {
        scan_fail(s, type_at, "a constant needs a tensor type with a static shape");
    }
    int64_t count = shape_count(&type->shape);
    if (type->dtype > DT_STRING || count < 0 || count > MAX_ELEMENTS) {
        *opaque = opaque_attr(s, start, end, type);
        return NULL;
    }
    return type;
}

const Attr *parse_dense(Scanner *s, const char *start) {
    String inside;
    const Attr *opaque = NULL;
    const Type *type = parse_frame(s, start, &inside, &opaque);
    if (!type) {
        return opaque;
    }
    const char *after = s->at;
    s->at = inside.data;
    Constant *constant = parse_elements(s, type, inside.size);
    scan_expect(s, '>');
    s->at = after;
    return attr_constant(s->arena, constant);
}

// Notes each `name: "..."` of the {-# ... #-} that ends the text.
static void read_resources(Scanner *s) {
    s->has_read_resources = true;
    String text = s->source->text;
    const char *open = memmem(text.data, text.size, "\n{-#", 4);
    if (!open) {
        return;
    }
    ScanPlace place = scan_divert(s, NULL, (String){open, text.data + text.size - open});
    while (scan_peek(s)) {
        String name = scan_peek(s) == '"' ? scan_string(s) : scan_word(s);
        if (name.size == 0) {
            s->at += s->at < s->end;
        } else if (scan_take(s, ':') && scan_peek(s) == '"') {
            String *hex = NEW(s->scratch, String);
            *hex = scan_string(s);
            table_set(&s->resources, name, hex);
        }
    }
    scan_resume(s, place);
}

const Attr *parse_dense_resource(Scanner *s, const char *start) {
    enum { ALIGNMENT_BYTES = 4 };
    String inside;
    const Attr *opaque = NULL;
    const Type *type = parse_frame(s, start, &inside, &opaque);
    if (!type) {
        return opaque;
    }
    if (!s->has_read_resources) {
        read_resources(s);
    }
    bool is_quoted = inside.size > 2 && inside.data[0] == '"';
    String name = {inside.data + is_quoted, inside.size - 1 - 2 * is_quoted};
    const String *hex = table_get(&s->resources, name);
    size_t bytes = ALIGNMENT_BYTES + (size_t)shape_count(&type->shape) * dtype_size(type->dtype);
    if (!hex || type->dtype == DT_STRING || hex->size != 2 + 2 * bytes) {
        return opaque_attr(s, start, inside.data + inside.size, type);
    }
    scan_spend(s, hex->size);
    return attr_constant(s->arena, decode_hex(s, start, *hex, ALIGNMENT_BYTES, type));
}

// ---- Printing ----

static void print_element(Text *out, DType dtype, const void *data, size_t index) {
    if (dtype == DT_STRING) {
        print_quoted(out, ((const String *)data)[index]);
    } else if (dtype_is_complex(dtype)) {
        print_char(out, '(');
        print_element(out, part_dtype(dtype), data, 2 * index);
        print_char(out, ',');
        print_element(out, part_dtype(dtype), data, 2 * index + 1);
        print_char(out, ')');
    } else if (dtype_is_float(dtype)) {
        print_float(out, dtype, element_get(dtype, data, index));
    } else if (dtype == DT_BOOL) {
        text_puts(out, element_get_int(dtype, data, index) ? "true" : "false");
    } else if (dtype == DT_U64) {
        text_printf(out, "%" PRIu64, ((const uint64_t *)data)[index]);
    } else {
        text_integer(out, element_get_int(dtype, data, index));
    }
}

static void print_rows(Text *out, const Type *type, int axis, const void *data, size_t *index) {
    if (axis == type->shape.rank) {
        print_element(out, type->dtype, data, (*index)++);
        return;
    }
    print_char(out, '[');
    for (Size i = 0; i < type->shape.dims[axis]; i++) {
        print_comma(out, i);
        print_rows(out, type, axis + 1, data, index);
    }
    print_char(out, ']');
}

static char hex_char(unsigned char value) {
    return (char)(value + (value > 9 ? 'A' - 10 : '0'));
}

static void print_hex(Text *out, DType dtype, const unsigned char *bytes, size_t size) {
    unsigned char piece[HEX_BLOCK] = {0};
    char digits[2 * HEX_BLOCK];
    text_puts(out, "\"0x");
    for (size_t done = 0; done < size; done += HEX_BLOCK) {
        size_t count = size - done < HEX_BLOCK ? size - done : HEX_BLOCK;
        memcpy(piece, bytes + done, count);
        swap_if_big_endian(dtype, piece, count);
        for (int i = 0; i < HEX_BLOCK; i++) {
            digits[2 * i] = hex_char(piece[i] >> 4);
            digits[2 * i + 1] = hex_char(piece[i] & 15);
        }
        text_append(out, digits, 2 * count);
    }
    print_char(out, '"');
}

static bool is_one_element_repeated(DType dtype, const void *data, size_t count) {
    if (dtype != DT_STRING) {
        size_t width = dtype_size(dtype);
        return memcmp(data, (const char *)data + width, (count - 1) * width) == 0;
    }
    const String *strings = data;
    for (size_t i = 1; i < count; i++) {
        if (!string_equal(strings[0], strings[i])) {
            return false;
        }
    }
    return true;
}

static void print_elements(Text *out, const Constant *constant) {
    const Type *type = constant->type;
    size_t count = (size_t)constant_count(constant);
    if (constant->is_splat) {
        print_element(out, type->dtype, constant->recipe, 0);
        return;
    }
    Arena *scratch = constant->data ? NULL : arena_create(out->arena);
    const void *data = scratch ? constant_borrow(constant, scratch) : constant->data;
    size_t index = 0;
    if (is_one_element_repeated(type->dtype, data, count)) {
        print_element(out, type->dtype, data, 0);
    } else if (count > MOST_DECIMAL_ELEMENTS && type->dtype != DT_BOOL &&
               type->dtype != DT_STRING) {
        print_hex(out, type->dtype, data, constant_bytes(constant));
    } else {
        print_rows(out, type, 0, data, &index);
    }
    if (scratch) {
        arena_free(scratch);
    }
}

void print_dense(Text *out, const Constant *constant, const PrintOptions *options) {
    int64_t count = constant_count(constant);
    bool is_long = options->elide_over > 0 && count > options->elide_over && !constant->is_splat;
    if (is_long || constant->type->dtype > DT_STRING) {
        text_puts(out, "dense_resource<__elided__");
    } else {
        text_puts(out, "dense<");
        if (count > 0) {
            print_elements(out, constant);
        }
    }
    text_puts(out, "> : ");
    ir_print_type(out, constant->type);
}

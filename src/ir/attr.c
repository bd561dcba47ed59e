// Making and comparing attributes.
#include "ir/attr.h"

#include "base/table.h"

static const Attr *attr_copy(Arena *arena, Attr attr) {
    Attr *copy = NEW(arena, Attr);
    *copy = attr;
    return copy;
}

static void *copy_list(Arena *arena, const void *elements, size_t count, size_t size) {
    return arena_copy(arena, elements, count * size);
}

const Attr *attr_unit(void) {
    static const Attr unit = {ATTR_UNIT};
    return &unit;
}

const Attr *attr_bool(bool value) {
    static const Attr bools[] = {{ATTR_BOOL, .integer = 0}, {ATTR_BOOL, .integer = 1}};
    return &bools[value];
}

const Attr *attr_int(Arena *arena, int64_t value) {
    // Most integers in a model are strides, axes and paddings.
    static const Attr small[] = {{ATTR_INT, .integer = 0},
                                 {ATTR_INT, .integer = 1},
                                 {ATTR_INT, .integer = 2},
                                 {ATTR_INT, .integer = 3}};
    if (value >= 0 && value < (int64_t)COUNT_OF(small)) {
        return &small[value];
    }
    return attr_copy(arena, (Attr){ATTR_INT, .integer = value});
}

const Attr *attr_float(Arena *arena, double value) {
    return attr_copy(arena, (Attr){ATTR_FLOAT, .real = value});
}

static const Attr *attr_with_string(Arena *arena, AttrKind kind, String value) {
    value.data = arena_copy(arena, value.data, value.size);
    return attr_copy(arena, (Attr){kind, .string = value});
}

const Attr *attr_string(Arena *arena, String value) {
    return attr_with_string(arena, ATTR_STRING, value);
}

const Attr *attr_text(Arena *arena, const char *value) {
    return attr_string(arena, string_from(value));
}

const Attr *attr_symbol(Arena *arena, String name) {
    return attr_with_string(arena, ATTR_SYMBOL, name);
}

const Attr *attr_type(Arena *arena, const Type *type) {
    return attr_copy(arena, (Attr){ATTR_TYPE, type});
}

const Attr *attr_dtype(Arena *arena, DType dtype) {
    return attr_type(arena, type_element(arena, dtype));
}

const Attr *attr_shape(Arena *arena, Shape shape) {
    return attr_copy(arena, (Attr){ATTR_SHAPE, type_tensor(arena, DT_NONE, shape)});
}

const Attr *attr_array(Arena *arena, const Attr *const *elements, size_t count) {
    elements = copy_list(arena, elements, count, sizeof *elements);
    return attr_copy(arena, (Attr){ATTR_ARRAY, .array = {elements, count}});
}

const Attr *attr_ints(Arena *arena, const int64_t *values, size_t count) {
    const Attr **elements = NEW_ARRAY(arena, const Attr *, count);
    for (size_t i = 0; i < count; i++) {
        elements[i] = attr_int(arena, values[i]);
    }
    return attr_copy(arena, (Attr){ATTR_ARRAY, .array = {elements, count}});
}

const Attr *attr_dict(Arena *arena, AttrList entries) {
    entries.at = copy_list(arena, entries.at, entries.count, sizeof *entries.at);
    return attr_copy(arena, (Attr){ATTR_DICT, .dict = entries});
}

const Attr *attr_constant(Arena *arena, Constant *constant) {
    return attr_copy(arena, (Attr){ATTR_CONSTANT, .constant = constant});
}

const Attr *attr_program(Arena *arena, const Program *program) {
    Program *copy = copy_list(arena, program, 1, sizeof *program);
    copy->instructions =
        copy_list(arena, program->instructions, program->instruction_count, sizeof(Instruction));
    copy->results = copy_list(arena, program->results, program->result_count, sizeof(int));
    return attr_copy(arena, (Attr){ATTR_PROGRAM, .program = copy});
}

AttrList attr_dict_at(const Attr *dicts, size_t index) {
    bool is_there = dicts && dicts->kind == ATTR_ARRAY && index < dicts->array.count;
    return is_there ? dicts->array.at[index]->dict : NO_ATTRS;
}

const Attr *attrs_find(AttrList list, const char *name) {
    for (size_t i = 0; i < list.count; i++) {
        if (list.at[i].name[0] == name[0] && strcmp(list.at[i].name, name) == 0) {
            return list.at[i].value;
        }
    }
    return NULL;
}

static bool elements_equal(DType dtype, const void *a, const void *b, size_t count) {
    if (dtype != DT_STRING) {
        return memcmp(a, b, count * dtype_size(dtype)) == 0;
    }
    bool equal = true;
    for (size_t i = 0; equal && i < count; i++) {
        equal = string_equal(((const String *)a)[i], ((const String *)b)[i]);
    }
    return equal;
}

static bool constant_equal(const Constant *a, const Constant *b) {
    if (a == b || !type_equal(a->type, b->type)) {
        return a == b;
    }
    if (a->is_splat && b->is_splat) {
        return elements_equal(a->type->dtype, a->recipe, b->recipe, 1);
    }
    return a->data && b->data && a->type->dtype != DT_OPAQUE &&
           elements_equal(a->type->dtype, a->data, b->data, constant_count(a));
}

static bool array_equal(const Attr *a, const Attr *b) {
    bool equal = a->array.count == b->array.count;
    for (size_t i = 0; equal && i < a->array.count; i++) {
        equal = attr_equal(a->array.at[i], b->array.at[i]);
    }
    return equal;
}

bool attr_equal(const Attr *a, const Attr *b) {
    if (a == b || !a || !b || a->kind != b->kind) {
        return a == b;
    }
    switch (a->kind) {
    case ATTR_UNIT:
        return true;
    case ATTR_BOOL:
    case ATTR_INT:
    case ATTR_FLOAT: // by its bits
        return a->integer == b->integer;
    case ATTR_STRING:
    case ATTR_OPAQUE:
    case ATTR_SYMBOL:
        return string_equal(a->string, b->string) && attrs_equal(a->dict, b->dict);
    case ATTR_TYPE:
    case ATTR_SHAPE:
        return type_equal(a->type, b->type);
    case ATTR_ARRAY:
        return array_equal(a, b);
    case ATTR_DICT:
        return attrs_equal(a->dict, b->dict);
    case ATTR_CONSTANT:
        return constant_equal(a->constant, b->constant);
    case ATTR_PROGRAM:
        return program_equal(a->program, b->program);
    }
    return false;
}

bool attrs_equal(AttrList a, AttrList b) {
    bool equal = a.count == b.count;
    for (size_t i = 0; equal && i < a.count; i++) {
        equal = attr_equal(a.at[i].value, attrs_find(b, a.at[i].name));
    }
    return equal;
}

// Enough of a constant's bytes to tell most apart.
enum { HASHED_BYTES = 256 };

static uint64_t constant_hash(const Constant *constant) {
    const Type *type = constant->type;
    uint64_t seed = hash_bytes(type->shape.dims, type->shape.rank * sizeof(Size), type->dtype);
    const void *first = constant->is_splat ? constant->recipe : constant->data;
    if (!first) {
        return hash_bytes(&constant, sizeof constant, seed);
    }
    size_t bytes = constant->is_splat ? dtype_size(type->dtype) : constant_bytes(constant);
    if (type->dtype == DT_STRING && bytes) {
        bytes = ((const String *)first)->size;
        first = ((const String *)first)->data;
    }
    return hash_bytes(first, bytes < HASHED_BYTES ? bytes : HASHED_BYTES, seed);
}

static uint64_t attr_hash(const Attr *attr) {
    uint64_t hash = attr->kind;
    switch (attr->kind) {
    case ATTR_BOOL:
    case ATTR_INT:
    case ATTR_FLOAT:
        return hash_bytes(&attr->integer, sizeof attr->integer, hash);
    case ATTR_STRING:
    case ATTR_OPAQUE:
    case ATTR_SYMBOL:
        return hash_bytes(attr->string.data, attr->string.size, hash);
    case ATTR_TYPE:
        return attr->type->dtype;
    case ATTR_ARRAY:
        for (size_t i = 0; i < attr->array.count; i++) {
            hash = 31 * hash + attr_hash(attr->array.at[i]);
        }
        return hash;
    case ATTR_CONSTANT:
        return constant_hash(attr->constant);
    case ATTR_PROGRAM:
        for (int i = 0; i < attr->program->instruction_count; i++) {
            hash = 131 * hash + attr->program->instructions[i].op;
        }
        return hash;
    default:
        return hash;
    }
}

uint64_t attrs_hash(AttrList list) {
    uint64_t sum = 0; // since order does not count
    for (size_t i = 0; i < list.count; i++) {
        sum += hash_bytes(list.at[i].name, strlen(list.at[i].name), attr_hash(list.at[i].value));
    }
    return sum;
}

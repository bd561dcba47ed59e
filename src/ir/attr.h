// Attributes: the immutable compile-time data of ops.
#pragma once

#include "ir/constant.h"
#include "ir/program.h"

typedef enum AttrKind {
    ATTR_UNIT,
    ATTR_BOOL,
    ATTR_INT,
    ATTR_FLOAT,
    ATTR_STRING,
    ATTR_TYPE,
    ATTR_SHAPE,  // #tf_type.shape<...>, held as a tensor type
    ATTR_SYMBOL, // @name; with `dict`, #tf_type.func<@name, {...}>
    ATTR_ARRAY,  // with `type`, array<i32: ...>
    ATTR_DICT,
    ATTR_CONSTANT,
    ATTR_PROGRAM,
    ATTR_OPAQUE, // only parsed and printed: `string` is its MLIR text
} AttrKind;

typedef struct Attr Attr;

typedef struct NamedAttr {
    const char *name;
    const Attr *value;
} NamedAttr;

typedef struct AttrList {
    const NamedAttr *at;
    size_t count;
} AttrList;

// ATTRS({"axis", attr_int(arena, 1)}, ...). Names are not copied: they must outlive the module.
#define ATTRS(...)                                                                                 \
    ((AttrList){(const NamedAttr[]){__VA_ARGS__}, COUNT_OF(((const NamedAttr[]){__VA_ARGS__}))})
#define NO_ATTRS ((AttrList){0})

struct Attr {
    AttrKind kind;
    const Type *type; // the value of TYPE and SHAPE; for INT and FLOAT, NULL means i64 and f32
    union {
        int64_t integer; // BOOL too
        double real;
        String string; // STRING, SYMBOL and OPAQUE; terminated
        struct {
            const Attr *const *at;
            size_t count;
        } array;
        Constant *constant;
        const Program *program;
    };
    AttrList dict;
};

// Each copies the strings and lists that it is given.
const Attr *attr_unit(void);
const Attr *attr_bool(bool value);
const Attr *attr_int(Arena *arena, int64_t value);
const Attr *attr_float(Arena *arena, double value);
const Attr *attr_string(Arena *arena, String value);
const Attr *attr_text(Arena *arena, const char *value);
const Attr *attr_type(Arena *arena, const Type *type);
const Attr *attr_dtype(Arena *arena, DType dtype);
const Attr *attr_shape(Arena *arena, Shape shape);
const Attr *attr_symbol(Arena *arena, String name);
const Attr *attr_array(Arena *arena, const Attr *const *elements, size_t count);
const Attr *attr_ints(Arena *arena, const int64_t *values, size_t count);
const Attr *attr_dict(Arena *arena, AttrList entries);
const Attr *attr_constant(Arena *arena, Constant *constant);
const Attr *attr_program(Arena *arena, const Program *program);

// NULL where absent.
const Attr *attrs_find(AttrList list, const char *name);
// One of an array of dictionaries, such as `arg_attrs`. Empty where there is none, or `dicts` is
// NULL.
AttrList attr_dict_at(const Attr *dicts, size_t index);
// Constants that are still recipes are equal only to themselves.
bool attr_equal(const Attr *a, const Attr *b);
bool attrs_equal(AttrList a, AttrList b);
// Equal lists hash alike.
uint64_t attrs_hash(AttrList list);

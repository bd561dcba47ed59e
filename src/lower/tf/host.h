// What the lowerings to host ops share.
#pragma once

#include "lower/tf/common.h"
#include "ops/host/ops.h"

// The op's attributes, with one more or one replaced.
static inline AttrList tf_attrs_with(Builder *b, AttrList attrs, const char *name,
                                     const Attr *value) {
    NamedAttr *list = NEW_ARRAY(b->arena, NamedAttr, attrs.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < attrs.count; i++) {
        if (strcmp(attrs.at[i].name, name) != 0) {
            list[count++] = attrs.at[i];
        }
    }
    list[count++] = (NamedAttr){name, value};
    return (AttrList){list, count};
}

// The op's attributes with a type attribute spelt out, which MLIR text leaves to a result's type.
static inline AttrList tf_attrs_typed(Builder *b, const Op *op, const char *name, int result,
                                      DType fallback) {
    return tf_attrs_with(b, op->attrs, name,
                         attr_dtype(b->arena, tf_result_dtype(op, name, result, fallback)));
}

static inline Value *tf_flatten(Builder *b, Value *x) {
    return build_reshape(b, x, DIMS(build_dims_product(b, build_dims(b, x), 0, value_rank(x))));
}

static inline Value *tf_text(Builder *b, String text) {
    return build_tensor(b, DT_STRING, SCALAR_SHAPE, &text);
}

// 0, width, 2 * width and so on: the splits of `rows` equal rows.
static inline Value *tf_uniform_splits(Builder *b, Value *rows, Value *width) {
    return build_mul(b, build_iota(b, DT_I64, tf_plus(b, rows, 1)), width);
}

// The ops on lists, built for lists that are tensors.
#include "passes/variants/buffers.h"

#include "ops/variants/variant.h"
#include "passes/regions.h"

static Value *build_zero_rows(Builder *b, DType dtype, Value *rows, Dims element) {
    Dims dims = dims_join(DIMS(build_cast(b, rows, DT_I64)), element);
    return build_broadcast(b, build_zero(b, dtype), dims);
}

static Dims build_row_dims(Builder *b, Value *buffer) {
    Dims dims = NO_DIMS;
    for (int axis = 1; axis < value_rank(buffer); axis++) {
        dims_push(&dims, build_dim(b, buffer, axis));
    }
    return dims;
}

static Value *set_row(Builder *b, const Op *op, Value *buffer) {
    Value *row = op_operand(op, 2);
    if (op_bool(op, "add", false)) {
        row = build_add(b, build_gather(b, buffer, op_operand(op, 1), 0, 0), row);
    }
    Dims starts = DIMS(build_cast(b, op_operand(op, 1), DT_I64));
    while (starts.rank < value_rank(buffer)) {
        dims_push(&starts, build_size(b, 0));
    }
    Ints place;
    row = build_expand(b, row, 0);
    bool is_whole = type_equal(row->type, buffer->type) && value_known_ints(starts.at[0], &place) &&
                    place.at[0] == 0;
    return is_whole ? row : build_update_slice(b, buffer, row, starts);
}

static Value *resize_rows(Builder *b, Value *buffer, Value *length) {
    Value *rows = build_dim(b, buffer, 0);
    length = build_cast(b, length, DT_I64);
    if (length->facts && size_same(length->facts[0], value_size(buffer, 0))) {
        return buffer;
    }
    Value *kept = build_min(b, rows, length);
    Value *added = build_zero_rows(b, value_dtype(buffer), build_sub(b, length, kept),
                                   build_row_dims(b, buffer));
    if (value_size(buffer, 0) == 0) {
        return added;
    }
    return build_concat(b, VALUES(build_slice_axis(b, buffer, 0, build_size(b, 0), kept), added),
                        0);
}

// The buffer of a write, with rows added where the op lets its indices pass the end.
static Value *grow_to_fit(Builder *b, const Op *op) {
    Value *buffer = op_operand(op, 0), *indices = op_operand(op, 1);
    if (!op_bool(op, "grow", false) ||
        size_same(value_size(buffer, 0), list_type_of(op_result(op, 0)->type).length)) {
        return buffer;
    }
    Value *last = value_rank(indices) ? build_reduce(b, REDUCE_MAX, indices, 1, false) : indices;
    Value *needed = build_add(b, build_cast(b, last, DT_I64), build_size(b, 1));
    Value *missing = build_max(b, build_sub(b, needed, build_dim(b, buffer, 0)), build_size(b, 0));
    return build_concat(
        b,
        VALUES(buffer, build_zero_rows(b, value_dtype(buffer), missing, build_row_dims(b, buffer))),
        0);
}

static Values concat_rows(Builder *b, Value *buffer) {
    Value **results = NEW_ARRAY(b->arena, Value *, 2);
    Dims dims = build_row_dims(b, buffer);
    results[1] = build_broadcast(b, dims.at[0], DIMS(build_dim(b, buffer, 0)));
    dims.at[0] = build_mul(b, dims.at[0], build_dim(b, buffer, 0));
    results[0] = build_reshape(b, buffer, dims);
    return (Values){results, 2};
}

static Value *build_on_buffer(Builder *b, const Op *op, const Type *element) {
    Value *buffer = op_operand(op, 0);
    Dims dims;
    switch (op_code(op)) {
    case OP_LIST_NEW:
        if (!build_dims_of(b, &element->shape, &dims)) {
            build_fail(b, RN_INTERNAL, "the shape of a list's elements is lost");
        }
        return build_zero_rows(b, element->dtype, op_operand(op, 0), dims);
    case OP_LIST_REPEAT:
        dims = build_dims(b, build_expand(b, buffer, 0));
        dims.at[0] = build_cast(b, op_operand(op, 1), DT_I64);
        return build_broadcast(b, buffer, dims);
    case OP_LIST_SET:
        return set_row(b, op, grow_to_fit(b, op));
    case OP_LIST_PUSH:
        return build_concat(b, VALUES(buffer, build_expand(b, op_operand(op, 1), 0)), 0);
    case OP_LIST_SCATTER:
        return build_scatter(b, op_bool(op, "add", false) ? REDUCE_SUM : REDUCE_REPLACE,
                             grow_to_fit(b, op), build_expand(b, op_operand(op, 1), 1),
                             op_operand(op, 2));
    case OP_LIST_RESIZE:
        return resize_rows(b, buffer, op_operand(op, 1));
    case OP_LIST_SELECT:
    case OP_LIST_GET:
        return build_gather(b, buffer, op_operand(op, 1), 0, 0);
    case OP_LIST_LENGTH:
        return build_dim(b, buffer, 0);
    case OP_LIST_SHAPE:
        return build_pack_dims(b, build_row_dims(b, buffer), DT_I64);
    case OP_VARIANT_ADD:
        return build_add(b, buffer, op_operand(op, 1));
    case OP_VARIANT_ZEROS:
        return build_broadcast(b, build_zero(b, value_dtype(buffer)), build_dims(b, buffer));
    default:
        return buffer;
    }
}

Values build_on_buffers(Builder *b, const Op *op, const Type *element) {
    if (op_code(op) == OP_LIST_CONCAT) {
        return concat_rows(b, op_operand(op, 0));
    }
    Value **result = NEW(b->arena, Value *);
    *result = build_on_buffer(b, op, element);
    return (Values){result, 1};
}

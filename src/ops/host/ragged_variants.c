// Ragged tensors inside variants, as tf.map_fn passes their rows. Such a variant is an optional
// whose components are the int64 splits of each level, then the values.
#include "ops/host/splits.h"
#include "ops/variants/list.h"

static Status infer_ragged_to_variant(Inference *in) {
    int levels = in->op->operand_count - 1;
    bool batched = op_bool(in->op, "batched_input", false);
    host_check(levels >= 0, "the values are missing");
    for (int i = 0; i < levels; i++) {
        host_match_operand(in, i, "splits:I[?]");
    }
    host_match_operand(in, levels, levels || batched ? "values:T[?,*]" : "values:T[*]");
    Size first = batched ? host_shape(in, 0)->dims[0] : 0;
    host_check(!batched || !levels || first != 0, "splits must not be empty");
    host_set_result(in, 0, DT_VARIANT,
                    batched ? SHAPE(size_sub(in->symbols, first, levels > 0)) : SCALAR_SHAPE);
    return OK;
}

// Stores rows [from, to) of level `first`, with all that lies below them.
static void store_rows(Evaluation *e, const int64_t *const *splits, int first, int64_t from,
                       int64_t to, bool drop_axis, void *variant) {
    int levels = e->op->operand_count - 1;
    const Tensor *values = &e->operands[levels];
    List list = {.is_optional = true, .declared = UNKNOWN_SHAPE};
    list_resize(e->lasting, &list, levels - first + 1);
    for (int level = first; level < levels; level++) {
        int64_t *own = host_scratch(e, to - from + 1, sizeof *own);
        for (int64_t i = from; i <= to; i++) {
            own[i - from] = splits[level][i] - splits[level][from];
        }
        list_put(e->lasting, &list, level - first,
                 list_copy_item(e->lasting, DT_I64, &SHAPE(to - from + 1), own));
        from = splits[level][from];
        to = splits[level][to];
    }
    Shape shape = shape_join(drop_axis || !values->shape.rank ? SCALAR_SHAPE : SHAPE(to - from),
                             &values->shape, 1);
    list_put(
        e->lasting, &list, levels - first,
        list_copy_item(e->lasting, values->dtype, &shape,
                       element_at(values, from ? from * shape_tail_count(&values->shape, 1) : 0)));
    list_store(e->lasting, &list, &(Tensor){DT_VARIANT, SCALAR_SHAPE, variant});
}

static Status eval_ragged_to_variant(Evaluation *e) {
    int levels = e->op->operand_count - 1;
    const int64_t **splits = operand_nested_splits(e, levels);
    const Tensor *out = &e->results[0];
    if (out->shape.rank == 0) {
        store_rows(e, splits, 0, 0,
                   e->operands[0].shape.rank ? operand_dim(e, 0, 0) - (levels > 0) : 0, false,
                   out->data);
        return OK;
    }
    for (int64_t row = 0; row < out->shape.dims[0]; row++) {
        store_rows(e, splits, levels > 0, levels ? splits[0][row] : row,
                   levels ? splits[0][row + 1] : row + 1, levels == 0, element_at(out, row));
    }
    return OK;
}

// The attribute `values` is the declared type of the values, whose rank a variant does not tell.
static Status infer_ragged_from_variant(Inference *in) {
    host_match(in, "encoded_ragged:variant[*]");
    int levels = in->op->result_count - 1, rank = host_shape(in, 0)->rank;
    const Type *values = op_require_attr(in->op, "values", ATTR_TYPE)->type;
    DType split_type = op_dtype(in->op, "Tsplits", DT_I64);
    REQUIRE(values->shape.rank > 0 || (values->shape.rank == 0 && levels == 0), RN_UNSUPPORTED,
            "the model does not declare the rank of the values");
    host_check(levels >= rank && (levels == 0 || dtype_is_integer(split_type)),
               "the ragged rank of the result does not fit");
    for (int i = 0; i < levels; i++) {
        host_set_result(in, i, split_type, SHAPE(SIZE_UNKNOWN));
    }
    Shape shape = values->shape;
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = i > 0 && shape.dims[i] >= 0 ? shape.dims[i] : SIZE_UNKNOWN;
    }
    host_set_result(in, levels, values->dtype, shape);
    return OK;
}

static const Tensor *component(const List *list, int64_t index, int64_t count, DType dtype) {
    const Tensor *item = list->is_optional && list->length == count ? list_item(list, index) : NULL;
    host_check(item && item->dtype == dtype &&
                   (index + 1 == count || (item->shape.rank == 1 && item->shape.dims[0] > 0)),
               "a variant does not hold a ragged tensor of this rank and type");
    return item;
}

static Status eval_ragged_from_variant(Evaluation *e) {
    const Tensor *encoded = &e->operands[0];
    int levels = e->op->result_count - 1, rank = encoded->shape.rank, inner = levels - rank;
    const Shape *declared = &op_require_attr(e->op, "values", ATTR_TYPE)->type->shape;
    IntList *splits = NEW_ARRAY(e->scratch, IntList, (size_t)levels);
    for (int level = 0; level < levels; level++) {
        Shape head = shape_head(&encoded->shape, int_min(level + 1, rank));
        for (int64_t i = 0, rows = level + 1 < rank ? shape_tail_count(&head, 0) : 0; i <= rows;
             i++) {
            ARRAY_PUSH(e->scratch, splits[level], i ? i * encoded->shape.dims[level + 1] : 0);
        }
    }
    const Tensor **parts = host_scratch(e, tensor_count(encoded), sizeof(const Tensor *));
    Shape shape = *declared;
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = i ? int_max(shape.dims[i], 0) : 0;
    }
    for (int64_t row = 0, rows = tensor_count(encoded); row < rows; row++) {
        const List *list = list_of(&(Tensor){DT_VARIANT, SCALAR_SHAPE, element_at(encoded, row)});
        const Tensor *values = component(list, inner, inner + 1, e->results[levels].dtype);
        Shape expected =
            shape_join(shape_head(&values->shape, shape.rank > 0), row ? &shape : declared, 1);
        REQUIRE(values->shape.rank == shape.rank, RN_UNSUPPORTED,
                "the values have %d axes, which the model does not declare", values->shape.rank);
        host_check(shape_compatible(&values->shape, &expected),
                   "the values of the rows differ in shape");
        if (rank > 0) {
            IntList *outer = &splits[rank - 1];
            ARRAY_PUSH(e->scratch, *outer,
                       outer->at[outer->count - 1] +
                           (inner ? tensor_count(component(list, 0, inner + 1, DT_I64)) - 1
                                  : values->shape.dims[0]));
        }
        for (int level = 0; level < inner; level++) {
            const Tensor *own = component(list, level, inner + 1, DT_I64);
            IntList *all = &splits[rank + level];
            for (int64_t i = 1, base = all->at[all->count - 1]; i < own->shape.dims[0]; i++) {
                ARRAY_PUSH(e->scratch, *all,
                           (int64_t)((uint64_t)base + ((const uint64_t *)own->data)[i]));
            }
        }
        parts[row] = values;
        shape = shape.rank
                    ? shape_join(SHAPE(shape.dims[0] + values->shape.dims[0]), &values->shape, 1)
                    : shape;
    }
    for (int level = 0; level < levels; level++) {
        result_ints(e, level, SHAPE((Size)splits[level].count), splits[level].at);
    }
    char *out = eval_result(e, levels, shape);
    for (int64_t row = 0, rows = tensor_count(encoded); row < rows; row++) {
        copy_bytes(out, parts[row]->data, tensor_bytes(parts[row]));
        out += tensor_bytes(parts[row]);
    }
    return OK;
}

HOST_OP(ragged_to_variant, 0, VARIADIC, 1);
HOST_OP(ragged_from_variant, OP_DYNAMIC, 1, VARIADIC);

const OpDef *const ragged_variants_ops[] = {&ragged_to_variant_op, &ragged_from_variant_op, NULL};

// `rn.segment_lookup`: see build_segment_lookup().
#include "ops/reduction/lookup.h"

#include "base/checked.h"
#include "ops/elementwise/scalar.h"
#include "ops/reduction/reduction.h"

enum { TABLE, IDS, PICKS, WEIGHTS, COUNT };

static Status infer_segment_lookup(Inference *in) {
    const Type *table = in->operands[TABLE];
    REQUIRE(table->shape.rank > 0 && (table->dtype == DT_F32 || table->dtype == DT_I32),
            RN_INVALID_ARGUMENT, "cannot sum the rows of %s", describe_type(table).text);
    TRY(require_same_dtype(table, in->operands[WEIGHTS]));
    TRY(require_indices(in->operands[IDS]));
    TRY(require_indices(in->operands[PICKS]));
    const Shape *ids = &in->operands[IDS]->shape;
    for (int i = IDS; i <= WEIGHTS; i++) {
        const Shape *own = &in->operands[i]->shape;
        REQUIRE(own->rank == 1 && (!size_differs(own->dims[0], 1) || shape_compatible(own, ids)),
                RN_INVALID_ARGUMENT, "%s does not suit the segment ids, %s",
                describe_type(in->operands[i]).text, describe(DT_NONE, ids).text);
    }
    Shape shape;
    TRY(infer_sizes(in, COUNT, 1, &shape));
    shape_append(&shape, &table->shape, 1, table->shape.rank);
    return infer_moved(in, &shape, -1);
}

static Status eval_segment_lookup(Evaluation *e) {
    const Tensor *table = &e->operands[TABLE], *picks = &e->operands[PICKS];
    const Tensor *weights = &e->operands[WEIGHTS], *out = &e->results[0];
    DType dtype = out->dtype;
    int64_t width = shape_product(&out->shape, 1, out->shape.rank);
    memset(out->data, 0, tensor_bytes(out));
    for (int64_t i = 0; i < tensor_count(&e->operands[IDS]) && tensor_count(out) > 0; i++) {
        int64_t id = tensor_index(&e->operands[IDS], i);
        int64_t pick = tensor_index(picks, i % tensor_count(picks));
        TRY(require_in_range(pick, table->shape.dims[0]));
        TRY(id < 0 ? OK : require_in_range(id, out->shape.dims[0]));
        for (int64_t c = 0; id >= 0 && c < width; c++) {
            int32_t term, *sum = (int32_t *)out->data + id * width + c; // both types have this size
            const void *element = (const int32_t *)table->data + pick * width + c;
            const void *weight = (const int32_t *)weights->data + i % tensor_count(weights);
            TRY(scalar_apply(&(ScalarCall){SCALAR_MUL, dtype, dtype, {element, weight}, &term, 1}));
            reduction_combine(REDUCE_SUM, dtype, sum, &term, sum, 1);
        }
    }
    return OK;
}

static IndexParams list_params(const View *list, int64_t limit) {
    return (IndexParams){.index_size = (int32_t)dtype_size(list->dtype),
                         .index_stride = list->shape.dims[0] > 1 ? (int32_t)list->strides[0] : 0,
                         .depth = 1,
                         .limits = {(int32_t)limit}};
}

static bool bind_segment_lookup(Binder *binder) {
    const View *table = bind_dense(binder, TABLE), *ids = bind_view(binder, IDS);
    const View *picks = bind_view(binder, PICKS), *weights = bind_view(binder, WEIGHTS);
    const View *out = bind_result(binder, 0);
    Ref zero = bind_constant(binder, (Packed){NEW(binder->arena, int32_t), 4, 4});
    bind_copy(binder, &(View){out->dtype, out->shape, {0}, zero}, out);
    LookupParams params = {list_params(ids, out->shape.dims[0]),
                           list_params(picks, table->shape.dims[0]),
                           .type = out->dtype,
                           .count = (int32_t)ids->shape.dims[0],
                           .width = (int32_t)shape_product(&out->shape, 1, out->shape.rank),
                           .weight_stride = list_params(weights, 0).index_stride};
    params.ids.drops_negative = true;
    if (params.count > 0) {
        bind_step(binder, &(StepSpec){KERNEL_segment_lookup, STEP_PARAMS(params),
                                      STEP_BUFFERS(out->ref, ids->ref, picks->ref, weights->ref,
                                                   table->ref),
                                      .tasks = divide_up(params.width, LOOKUP_COLUMNS),
                                      .cycles = params.count * (8 + params.width / 4.0)});
    }
    return true;
}

static const OpDef segment_lookup_op = {
    .name = "rn.segment_lookup",
    .flags = OP_SIZED,
    .operands = 5,
    .results = 1,
    .first_size = COUNT,
    .infer = infer_segment_lookup,
    .eval = eval_segment_lookup,
    .bind = bind_segment_lookup,
};

const OpDef *const segment_lookup_ops[] = {&segment_lookup_op, NULL};

Value *build_segment_lookup(Builder *b, Value *table, Value *ids, Value *picks, Value *weights,
                            Value *count) {
    return build_value(b, &segment_lookup_op, VALUES(table, ids, picks, weights, count), NO_ATTRS);
}

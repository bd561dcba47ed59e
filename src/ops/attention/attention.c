// `rn.attention`: two products and the softmax between them, as one step.
#include "ops/attention/attention.h"

#include "base/checked.h"
#include "kernels/attention/params.h"
#include "ops/elementwise/map.h"
#include "ops/movement/movement.h"
#include "ops/movement/strided.h"

#include <math.h>

static Size size_from_end(const Shape *shape, int back) {
    return back <= shape->rank ? shape->dims[shape->rank - back] : 1;
}

// The shape with other last two sizes.
static Shape with_matrix(const Shape *shape, Size rows, Size columns) {
    Shape result = *shape;
    result.rank = (int)int_max(shape->rank - 2, 0);
    shape_push(&result, rows);
    shape_push(&result, columns);
    return result;
}

// Which of the kernel's buffers an operand is.
static int role_of(const Op *op, int operand) {
    bool is_last = operand >= ATTENTION_BIAS && operand == op->operand_count - 1;
    return is_last && value_dtype(op_operand(op, operand)) == DT_BOOL ? ATTENTION_MASK : operand;
}

static bool zeroes_weights(const Op *op) {
    return role_of(op, op->operand_count - 1) == ATTENTION_MASK && op_bool(op, "zeroes", false);
}

static Status infer_attention(Inference *in) {
    int count = in->op->operand_count;
    REQUIRE(count <= ATTENTION_RESULT, RN_INVALID_ARGUMENT, "takes at most 5 operands");
    const Shape *q = &in->operands[0]->shape, *k = &in->operands[1]->shape,
                *v = &in->operands[2]->shape;
    Shape scores = with_matrix(q, size_from_end(q, 2), size_from_end(k, 2));
    for (int i = 0; i < count; i++) {
        const Type *type = in->operands[i];
        Shape spread = i >= ATTENTION_BIAS ? type->shape : with_matrix(&type->shape, 1, 1);
        REQUIRE(type->dtype == (role_of(in->op, i) == ATTENTION_MASK ? DT_BOOL : DT_F32) &&
                    (i >= ATTENTION_BIAS || type->shape.rank >= 2) &&
                    shape_broadcast(&scores, &spread),
                RN_INVALID_ARGUMENT, "%s does not suit scores of %s", describe_type(type).text,
                describe(DT_F32, &scores).text);
    }
    REQUIRE(!size_differs(size_from_end(q, 1), size_from_end(k, 1)) &&
                !size_differs(size_from_end(k, 2), size_from_end(v, 2)) &&
                !size_differs(size_from_end(k, 2), size_from_end(&scores, 1)),
            RN_INVALID_ARGUMENT, "queries %s, keys %s and values %s do not agree",
            describe(DT_NONE, q).text, describe(DT_NONE, k).text, describe(DT_NONE, v).text);
    in->results[0] = (Type){TYPE_TENSOR, DT_F32,
                            with_matrix(&scores, size_from_end(&scores, 2), size_from_end(v, 1))};
    return OK;
}

// What an operand broadcasts to, given the shapes of the result and of the keys.
static Shape full_shape(int operand, const Shape *result, const Shape *k) {
    Size queries = size_from_end(result, 2), keys = size_from_end(k, 2);
    return with_matrix(
        result, operand == ATTENTION_K || operand == ATTENTION_V ? keys : queries,
        operand >= ATTENTION_BIAS ? keys : size_from_end(operand <= ATTENTION_K ? k : result, 1));
}

static Status eval_attention(Evaluation *e) {
    const Tensor *out = &e->results[0];
    const Shape *k = &e->operands[ATTENTION_K].shape;
    if (tensor_count(out) == 0) {
        return OK;
    }
    const float *full[ATTENTION_MASK] = {0};
    const bool *mask = NULL;
    for (int i = 0; i < e->op->operand_count; i++) {
        Shape shape = full_shape(i, &out->shape, k);
        Strided layout = strided_broadcast(&e->operands[i].shape, &shape);
        Tensor spread = tensor_create(e->scratch, e->operands[i].dtype, &shape);
        strided_gather(&layout, &e->operands[i], spread.data);
        if (role_of(e->op, i) == ATTENTION_MASK) {
            mask = spread.data;
        } else {
            full[i] = spread.data;
        }
    }
    const bool zeroes = mask && zeroes_weights(e->op);
    const float fill = (float)op_float(e->op, "fill", -INFINITY);
    int64_t keys = size_from_end(k, 2), depth = size_from_end(k, 1),
            width = size_from_end(&out->shape, 1);
    double *weights = NEW_ARRAY(e->scratch, double, keys), scale = op_float(e->op, "scale", 1);
    for (int64_t row = 0; row < tensor_count(out) / width; row++) {
        int64_t first_key = row / size_from_end(&out->shape, 2) * keys;
        double largest = -INFINITY, total = 0;
        TRY(e->poll ? e->poll(e) : OK);
        for (int64_t key = 0; key < keys; key++) {
            double sum = 0;
            for (int64_t i = 0; i < depth; i++) {
                sum += (double)full[ATTENTION_Q][row * depth + i] *
                       full[ATTENTION_K][(first_key + key) * depth + i];
            }
            weights[key] =
                (float)(sum * scale +
                        (full[ATTENTION_BIAS] ? full[ATTENTION_BIAS][row * keys + key] : 0));
            weights[key] = mask && !mask[row * keys + key] ? fill : weights[key];
            largest = fmax(largest, weights[key]);
        }
        for (int64_t key = 0; key < keys; key++) {
            total += weights[key] = exp(weights[key] - largest);
        }
        for (int64_t i = 0; i < width; i++) {
            double sum = 0;
            for (int64_t key = 0; key < keys; key++) {
                double weight = zeroes && !mask[row * keys + key] ? 0 : weights[key] / total;
                sum += weight * full[ATTENTION_V][(first_key + key) * width + i];
            }
            ((float *)out->data)[row * width + i] = (float)sum;
        }
    }
    return OK;
}

static double attention_cost(const Inference *in) {
    const Shape *result = &in->results[0].shape, *k = &in->operands[ATTENTION_K]->shape;
    return 2.0 * (double)shape_product(result, 0, result->rank - 1) * (double)size_from_end(k, 2) *
           (double)(size_from_end(k, 1) + size_from_end(result, 1));
}

// Where the queries have their heads side by side, so has the result: the next product reads that.
static View bind_heads(Binder *binder, const View *q) {
    const Shape *shape = &binder->types->results[0].shape;
    int rows = shape->rank - 2, heads = rows - 1;
    if (heads < 0 || shape->dims[heads] == 1 || q->strides[heads] >= q->strides[rows]) {
        return *bind_result(binder, 0);
    }
    View view =
        view_dense(DT_F32, shape, bind_temporary(binder, shape_count(shape) * sizeof(float)));
    view.strides[heads] = shape->dims[rows + 1];
    view.strides[rows] = shape->dims[heads] * view.strides[heads];
    bind_alias(binder, 0, &view);
    return view;
}

static bool has_whole_rows(const AttentionParams *p) {
    return p->matrices[ATTENTION_Q].column_stride == 1 &&
           p->matrices[ATTENTION_K].column_stride == 1 &&
           p->matrices[ATTENTION_V].column_stride == 1;
}

static bool bind_attention(Binder *binder) {
    const Shape *result = &binder->types->results[0].shape,
                *k = &binder->types->operands[ATTENTION_K]->shape;
    if (shape_count(k) == 0) {
        return false;
    }
    int rank = result->rank - 2;
    AttentionParams p = {size_from_end(result, 2),
                         size_from_end(k, 2),
                         size_from_end(k, 1),
                         size_from_end(result, 1),
                         (float)op_float(binder->op, "scale", 1),
                         (float)op_float(binder->op, "fill", -INFINITY),
                         zeroes_weights(binder->op),
                         rank};
    View views[ATTENTION_BUFFERS] = {0};
    Ref refs[ATTENTION_BUFFERS];
    for (int i = 0; i < binder->op->operand_count; i++) {
        Shape shape = full_shape(i, result, k);
        views[role_of(binder->op, i)] = view_broadcast(bind_view(binder, i), &shape);
    }
    views[ATTENTION_RESULT] = bind_heads(binder, &views[ATTENTION_Q]);
    for (int i = 0; i < ATTENTION_BUFFERS; i++) {
        refs[i] = views[i].ref;
        p.matrices[i] = (AttentionMatrix){views[i].strides[rank], views[i].strides[rank + 1]};
        for (int axis = 0; axis < rank; axis++) {
            p.batch[axis] = result->dims[axis];
            p.matrices[i].batch_strides[axis] = views[i].strides[axis];
        }
    }
    int64_t band = ATTENTION_VECTORS * binder->machine->lanes, row = (int64_t)p.depth + p.width;
    if (2 * (int64_t)p.queries < band && has_whole_rows(&p)) {
        bind_step(binder, &(StepSpec){KERNEL_attention_single, STEP_PARAMS(p), refs,
                                      ATTENTION_BUFFERS, shape_product(result, 0, rank + 1),
                                      ((size_t)p.keys + binder->machine->lanes) * sizeof(float),
                                      attention_cost(binder->types) / binder->machine->lanes});
        return true;
    }
    bind_step(binder,
              &(StepSpec){KERNEL_attention, STEP_PARAMS(p), refs, ATTENTION_BUFFERS,
                          shape_product(result, 0, rank) * divide_up(p.queries, band),
                          ((row + 2 * (int64_t)p.keys) * band + p.keys * (row + 1)) * sizeof(float),
                          attention_cost(binder->types) / 3 / binder->machine->lanes});
    return true;
}

static const OpDef attention_op = {
    .name = "rn.attention",
    .operands = VARIADIC,
    .min_operands = 3,
    .results = 1,
    .infer = infer_attention,
    .eval = eval_attention,
    .cost = attention_cost,
    .bind = bind_attention,
};

const OpDef *const attention_ops[] = {&attention_op, NULL};

Value *build_attention(Builder *b, const Scores *scores, Value *v) {
    Value *operands[] = {scores->q, scores->k, v, scores->bias ? scores->bias : scores->mask,
                         scores->mask};
    Values given = {operands, 3 + (size_t)(scores->bias != NULL) + (scores->mask != NULL)};
    const Attr *scale = attr_float(b->arena, scores->scale);
    return build_value(b, &attention_op, given,
                       scores->mask
                           ? ATTRS({"scale", scale}, {"fill", attr_float(b->arena, scores->fill)},
                                   {"zeroes", attr_bool(scores->zeroes)})
                           : ATTRS({"scale", scale}));
}

// The fused steps of optimizers. Each is one rule on values, which serves its dense and sparse ops.
#include "lower/resource.h"
#include "lower/tf/common.h"

enum { MAX_SLOTS = 4, MAX_SCALARS = 6 };

typedef struct Step {
    Builder *b;
    const Op *op;
    Value *slots[MAX_SLOTS]; // the variable, then its accumulators; a rule updates them
    Value *gradient;
    Value *scalars[MAX_SCALARS]; // the other operands, in order
} Step;

// decay * average + (1 - decay) * x
static Value *moving_average(Builder *b, Value *average, Value *x, Value *decay) {
    return build_add(b, average,
                     build_mul(b, build_sub(b, x, average), tf_number_minus(b, 1, decay)));
}

static Value *root(Builder *b, Value *x) {
    return build_unary(b, SCALAR_SQRT, x);
}

static void descend(Step *s, Value *rate, Value *direction) {
    s->slots[0] = build_sub(s->b, s->slots[0], build_mul(s->b, direction, rate));
}

static void gradient_descent(Step *s) {
    descend(s, s->scalars[0], s->gradient);
}

static void momentum(Step *s) {
    Builder *b = s->b;
    Value *velocity = s->slots[1] =
        build_add(b, build_mul(b, s->slots[1], s->scalars[1]), s->gradient);
    if (op_bool(s->op, "use_nesterov", false)) {
        velocity = build_add(b, build_mul(b, velocity, s->scalars[1]), s->gradient);
    }
    descend(s, s->scalars[0], velocity);
}

static void keras_momentum(Step *s) {
    Builder *b = s->b;
    Value *change = build_mul(b, s->gradient, s->scalars[0]);
    Value *velocity = s->slots[1] = build_sub(b, build_mul(b, s->slots[1], s->scalars[1]), change);
    if (op_bool(s->op, "use_nesterov", false)) {
        velocity = build_sub(b, build_mul(b, velocity, s->scalars[1]), change);
    }
    s->slots[0] = build_add(b, s->slots[0], velocity);
}

// With AMSGrad there is a fourth slot, for the largest second moment so far.
static void adam(Step *s) {
    Builder *b = s->b;
    Value *beta1 = s->scalars[3];
    Value *rate =
        build_div(b, build_mul(b, s->scalars[2], root(b, tf_number_minus(b, 1, s->scalars[1]))),
                  tf_number_minus(b, 1, s->scalars[0]));
    Value *mean = s->slots[1] = moving_average(b, s->slots[1], s->gradient, beta1);
    Value *square = s->slots[2] =
        moving_average(b, s->slots[2], tf_square(b, s->gradient), s->scalars[4]);
    if (s->slots[3]) {
        square = s->slots[3] = build_max(b, s->slots[3], square);
    }
    if (op_bool(s->op, "use_nesterov", false)) {
        mean = moving_average(b, mean, s->gradient, beta1);
    }
    descend(s, rate, build_div(b, mean, build_add(b, root(b, square), s->scalars[5])));
}

static void ada_max(Step *s) {
    Builder *b = s->b;
    s->slots[1] = moving_average(b, s->slots[1], s->gradient, s->scalars[2]);
    s->slots[2] = build_max(b, build_mul(b, s->slots[2], s->scalars[3]),
                            build_unary(b, SCALAR_ABS, s->gradient));
    descend(s, build_div(b, s->scalars[1], tf_number_minus(b, 1, s->scalars[0])),
            build_div(b, s->slots[1], build_add(b, s->slots[2], s->scalars[4])));
}

static void adagrad(Step *s) {
    Builder *b = s->b;
    if (op_bool(s->op, "update_slots", true)) {
        s->slots[1] = build_add(b, s->slots[1], tf_square(b, s->gradient));
    }
    Value *scale = root(b, s->slots[1]);
    scale = s->scalars[1] ? build_add(b, scale, s->scalars[1]) : scale;
    descend(s, s->scalars[0], build_div(b, s->gradient, scale));
}

static void adadelta(Step *s) {
    Builder *b = s->b;
    Value *epsilon = s->scalars[2];
    s->slots[1] = moving_average(b, s->slots[1], tf_square(b, s->gradient), s->scalars[1]);
    Value *scale = build_div(b, root(b, build_add(b, s->slots[2], epsilon)),
                             root(b, build_add(b, s->slots[1], epsilon)));
    Value *update = build_mul(b, scale, s->gradient);
    s->slots[2] = moving_average(b, s->slots[2], tf_square(b, update), s->scalars[1]);
    descend(s, s->scalars[0], update);
}

// The centred form has the mean gradient as a further slot, before the others.
static void rms_prop(Step *s) {
    Builder *b = s->b;
    bool is_centred = s->slots[3] != NULL;
    Value **slots = s->slots + 1 + is_centred;
    Value *variance = slots[0] =
        moving_average(b, slots[0], tf_square(b, s->gradient), s->scalars[1]);
    if (is_centred) {
        s->slots[1] = moving_average(b, s->slots[1], s->gradient, s->scalars[1]);
        variance = build_sub(b, variance, tf_square(b, s->slots[1]));
    }
    Value *change = build_div(b, build_mul(b, s->gradient, s->scalars[0]),
                              root(b, build_add(b, variance, s->scalars[3])));
    slots[1] = build_add(b, build_mul(b, slots[1], s->scalars[2]), change);
    s->slots[0] = build_sub(b, s->slots[0], slots[1]);
}

// x moved towards zero by `amount`, and no further.
static Value *shrink(Builder *b, Value *x, Value *amount) {
    return build_sub(b, x,
                     build_max(b, build_min(b, x, amount), build_unary(b, SCALAR_NEG, amount)));
}

// With an accumulator this is Adagrad's rate.
static void proximal(Step *s) {
    Builder *b = s->b;
    Value *rate = s->scalars[0];
    if (s->slots[1]) {
        s->slots[1] = build_add(b, s->slots[1], tf_square(b, s->gradient));
        rate = build_div(b, rate, root(b, s->slots[1]));
    }
    descend(s, rate, s->gradient);
    s->slots[0] = build_div(b, shrink(b, s->slots[0], build_mul(b, rate, s->scalars[1])),
                            tf_plus(b, build_mul(b, rate, s->scalars[2]), 1));
}

static void ftrl(Step *s) {
    Builder *b = s->b;
    bool has_shrinkage = s->scalars[4] != NULL;
    Value *rate = s->scalars[0];
    Value *power = build_unary(b, SCALAR_NEG, s->scalars[3 + has_shrinkage]);
    Value *gradient = s->gradient;
    if (has_shrinkage) {
        gradient = build_add(b, gradient, build_mul(b, s->slots[0], tf_times(b, s->scalars[3], 2)));
    }
    Value *before = build_binary(b, SCALAR_POW, s->slots[1], power);
    s->slots[1] = build_add(b, s->slots[1], tf_square(b, s->gradient));
    Value *after = build_binary(b, SCALAR_POW, s->slots[1], power);
    Value *pull = build_mul(b, build_sub(b, after, before), s->slots[0]);
    Value *l1 = s->scalars[1];
    Value *l2 = tf_times(b, s->scalars[2], 2);
    if (op_bool(s->op, "multiply_linear_by_lr", false)) {
        gradient = build_mul(b, gradient, rate);
        l1 = build_mul(b, l1, rate);
        l2 = build_mul(b, l2, rate);
    } else {
        pull = build_div(b, pull, rate);
        after = build_div(b, after, rate);
    }
    s->slots[2] = build_add(b, s->slots[2], build_sub(b, gradient, pull));
    s->slots[0] = build_div(b, build_unary(b, SCALAR_NEG, shrink(b, s->slots[2], l1)),
                            build_add(b, after, l2));
}

typedef struct Optimizer {
    void (*rule)(Step *s);
    int slots, gradient_at, scalars; // a sparse op has its indices after the gradient
} Optimizer;

#define OPTIMIZERS(DENSE, BOTH)                                                                    \
    DENSE(GradientDescent, gradient_descent, 1, 2, 1)                                              \
    DENSE(Adam, adam, 3, 9, 6)                                                                     \
    DENSE(AdamWithAmsgrad, adam, 4, 10, 6)                                                         \
    DENSE(AdaMax, ada_max, 3, 8, 5)                                                                \
    BOTH(Momentum, momentum, 2, 3, 2)                                                              \
    BOTH(KerasMomentum, keras_momentum, 2, 3, 2)                                                   \
    BOTH(Adagrad, adagrad, 2, 3, 1)                                                                \
    BOTH(AdagradV2, adagrad, 2, 4, 2)                                                              \
    BOTH(Adadelta, adadelta, 3, 6, 3)                                                              \
    BOTH(RMSProp, rms_prop, 3, 7, 4)                                                               \
    BOTH(CenteredRMSProp, rms_prop, 4, 8, 4)                                                       \
    BOTH(ProximalGradientDescent, proximal, 1, 4, 3)                                               \
    BOTH(ProximalAdagrad, proximal, 2, 5, 3)                                                       \
    BOTH(Ftrl, ftrl, 3, 3, 4)                                                                      \
    BOTH(FtrlV2, ftrl, 3, 3, 5)

#define OPTIMIZER_CODE(name, ...) OPTIMIZER_##name,
enum { OPTIMIZERS(OPTIMIZER_CODE, OPTIMIZER_CODE) };
#define OPTIMIZER_ROW(name, ...) {__VA_ARGS__},
static const Optimizer optimizers[] = {OPTIMIZERS(OPTIMIZER_ROW, OPTIMIZER_ROW)};

static Step read_step(Builder *b, const Op *op, const Optimizer *optimizer, bool is_sparse) {
    Step step = {b, op, .gradient = op_operand(op, optimizer->gradient_at)};
    for (int i = 0; i < optimizer->slots; i++) {
        step.slots[i] = build_resource_read(b, op_operand(op, i));
        tf_check_same_shape(b, step.slots[0], step.slots[i]);
    }
    for (int i = 0; i < optimizer->scalars; i++) {
        int at = optimizer->slots + i;
        at += at >= optimizer->gradient_at ? 1 + is_sparse : 0;
        step.scalars[i] = tf_operand_of_rank(b, op, at, 0);
    }
    return step;
}

static void lower_dense(Builder *b, const Op *op, Value **results) {
    (void)results;
    const Optimizer *optimizer = &optimizers[lowering_variant(op)];
    Step step = read_step(b, op, optimizer, false);
    tf_check_same_shape(b, step.slots[0], step.gradient);
    optimizer->rule(&step);
    for (int i = 0; i < optimizer->slots; i++) {
        build_resource_write(b, op_operand(op, i), step.slots[i]);
    }
}

// One row after another, since an index may come twice.
static void lower_sparse(Builder *b, const Op *op, Value **results) {
    (void)results;
    const Optimizer *optimizer = &optimizers[lowering_variant(op)];
    int slots = optimizer->slots;
    Step step = read_step(b, op, optimizer, true);
    Value *indices = tf_operand_of_rank(b, op, optimizer->gradient_at + 1, 1);
    Value *count = build_dim(b, indices, 0);
    Dims rows = build_dims(b, step.slots[0]);
    build_require(b, rows.rank > 0, "the variable has no rows");
    rows.at[0] = count;
    tf_check_dims(b, step.gradient, rows, "the gradient must have a row for each index");

    Value *operands[MAX_SLOTS + 1];
    memcpy(operands, step.slots, sizeof step.slots);
    operands[slots] = count;
    Op *scan = build_control(b, OP_SCAN, (Values){operands, slots + 1},
                             ATTRS({"carried", attr_int(b->arena, slots)}), 1, slots);
    Builder body = builder_at_end(op_body(scan, 0), b->location);
    Value *trip = block_add_argument(body.block, count->type);
    Value *index = build_cast(&body, build_gather(&body, indices, trip, 0, 0), DT_I64);
    step.b = &body;
    step.gradient = build_gather(&body, step.gradient, trip, 0, 0);
    Value *wholes[MAX_SLOTS];
    for (int i = 0; i < slots; i++) {
        wholes[i] = block_add_argument(body.block, step.slots[i]->type);
        step.slots[i] = build_gather(&body, wholes[i], index, 0, 0);
    }
    optimizer->rule(&step);
    Dims starts = dims_join(DIMS(index), dims_repeat(build_size(&body, 0), rows.rank - 1));
    for (int i = 0; i < slots; i++) {
        wholes[i] =
            build_update_slice(&body, wholes[i], build_expand(&body, step.slots[i], 0), starts);
    }
    build_yield(&body, (Values){wholes, slots});
    Values updated = build_finish(scan);
    for (int i = 0; i < slots; i++) {
        build_resource_write(b, op_operand(op, i), updated.at[i]);
    }
}

#define DENSE_ROW(name, ...) {"tf.ResourceApply" #name, .many = lower_dense, OPTIMIZER_##name},
#define BOTH_ROWS(name, ...)                                                                       \
    DENSE_ROW(name, 0){"tf.ResourceSparseApply" #name, .many = lower_sparse, OPTIMIZER_##name},

const Lowering optimizer_lowerings[] = {OPTIMIZERS(DENSE_ROW, BOTH_ROWS){0}};

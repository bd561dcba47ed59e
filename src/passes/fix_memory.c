// `fix-memory`: for printed C, turns ops that size their own results or keep state of their own
// into ops on buffers of known size. What is left shows up in the printer's refusal.
#include "ops/host/host_kernels.h"
#include "ops/movement/movement.h"
#include "passes/dead.h"
#include "passes/pass.h"
#include "passes/regions.h"

static Value *first_rows(Builder *b, Value *x, Value *count) {
    return build_slice_axis(b, x, 0, build_size(b, 0), count);
}

static void fix_where(Builder *b, Op *op) {
    Value *condition = op_operand(op, 0);
    Value *room = build_dims_product(b, build_dims(b, condition), 0, value_rank(condition));
    Values padded = build_op(b, &padded_where_op, VALUES(condition, room), NO_ATTRS, 2);
    op_replace(op, VALUES(first_rows(b, padded.at[0], padded.at[1])));
}

static void fix_unique(Builder *b, Op *op) {
    if (dtype_is_number(value_dtype(op_operand(op, 0)))) {
        Value *const *padded = build_op(b, &padded_unique_op, op_operands(op, 0), op->attrs, 4).at;
        op_replace(op, VALUES(first_rows(b, padded[0], padded[3]), padded[1],
                              first_rows(b, padded[2], padded[3])));
    }
}

static Value *size_operand(Builder *b, const Op *op, int operand) {
    return build_max(b, build_cast(b, op_operand(op, operand), DT_I64), build_size(b, 0));
}

static void fix_nms(Builder *b, Op *op) {
    bool is_padded = op_bool(op, "pad_to_max_output_size", false);
    Value *operands[7];
    for (int i = 0; i < 6; i++) {
        operands[i] = build_cast(b, op_operand(op, i), i == 2 ? DT_I32 : DT_F32);
    }
    Value *limit = size_operand(b, op, 2), *boxes = build_dim(b, operands[0], 0);
    operands[6] = is_padded ? limit : value_constant(limit) ? build_min(b, limit, boxes) : boxes;
    Value *const *padded = build_op(b, &padded_nms_op, (Values){operands, 7}, op->attrs, 3).at;
    Value *count = is_padded ? limit : build_cast(b, padded[2], DT_I64);
    Value *scores = build_cast(b, padded[1], value_dtype(op_result(op, 1)));
    op_replace(op,
               VALUES(first_rows(b, padded[0], count), first_rows(b, scores, count), padded[2]));
}

static void fix_combined_nms(Builder *b, Op *op) {
    Value *operands[7];
    for (int i = 0; i < 6; i++) {
        operands[i] = op_operand(op, i);
    }
    operands[6] = size_operand(b, op, 3);
    if (op_bool(op, "pad_per_class", false)) {
        operands[6] = build_min(b, operands[6],
                                build_mul(b, size_operand(b, op, 2), build_dim(b, operands[1], 2)));
    }
    op_replace(op, build_op(b, &padded_combined_nms_op, (Values){operands, 7}, op->attrs, 4));
}

static void fix_crop(Builder *b, Op *op) {
    op_set_operand(op, 0, build_cast(b, op_operand(op, 0), DT_F32));
}

// The generator's count of blocks becomes a variable.
static void fix_random_reserve(Builder *b, Op *op) {
    String name = op_string(op, "name", "");
    uint64_t key = random_op_key(op), second = (uint64_t)op_int(op, "seed2", 0);
    Value *high = build_tensor(b, DT_U64, SCALAR_SHAPE, &second);
    Value *drawn = build_variable_read(b, name, high->type);
    op_set_attr(drawn->op, "starts_at_zero", attr_bool(true));
    Value *blocks = build_mul(b, op_operand(op, 0), build_size(b, RANDOM_BLOCKS_PER_ELEMENT));
    build_variable_write(b, name, build_add(b, drawn, build_cast(b, blocks, DT_U64)));
    op_replace(op, VALUES(build_tensor(b, DT_U64, SHAPE(1), &key),
                          build_stack(b, VALUES(drawn, high), 0)));
}

static Status fix_op(Op *op, void *context) {
    static const struct {
        const OpDef *def;
        void (*fix)(Builder *b, Op *op);
    } fixes[] = {
        {&where_op, fix_where},
        {&unique_op, fix_unique},
        {&nms_op, fix_nms},
        {&combined_nms_op, fix_combined_nms},
        {&crop_and_resize_op, fix_crop},
        {&random_reserve_op, fix_random_reserve},
    };
    (void)context;
    for (size_t i = 0; i < COUNT_OF(fixes); i++) {
        if (op_def(op) == fixes[i].def) {
            Builder b = builder_before(op);
            fixes[i].fix(&b, op);
            break;
        }
    }
    return OK;
}

static Status fix_memory(PassContext *context, Op *function) {
    if (context->machine->has_fixed_memory) {
        TRY(op_walk(function, fix_op, NULL));
        remove_dead_ops(op_body(function, 0));
    }
    return OK;
}

const Pass fix_memory_pass = {"fix-memory", "for printed C, give data-sized results a fixed room",
                              .on_function = fix_memory};

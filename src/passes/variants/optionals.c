// The `decompose-optionals` pass: an optional becomes a flag and its components. The gradient of a
// branch gets the values of the forward branch that ran in this way.
#include "lower/variants.h"
#include "passes/loops/loops.h"
#include "passes/lower/lower.h"

static bool all_branches_make(const Op *op, int result) {
    for (int region = 0; region < op->region_count; region++) {
        if (!value_op(op_operand(op_body(op, region)->last, result), OP_OPTIONAL)) {
            return false;
        }
    }
    return true;
}

static bool has_ranked_parts(const Type *type) {
    for (int i = 0; i < type->part_count; i++) {
        if (type->parts[i]->shape.rank == RANK_UNKNOWN) {
            return false;
        }
    }
    return type_is_optional(type);
}

// Has the branches yield the parts, and makes the optional after them.
static Op *split_result(Op *op, int result) {
    const Type *type = op_result(op, result)->type;
    for (int region = 0; region < op->region_count; region++) {
        Op *yield = op_body(op, region)->last;
        const Op *optional = op_operand(yield, result)->op;
        Builder b = builder_before(yield);
        op_add_operands(yield, op_operands(optional, 0));
        for (int i = optional->operand_count; i < type->part_count; i++) {
            op_add_operands(yield, VALUES(build_placeholder(&b, type->parts[i - 1])));
        }
    }
    int first = op->result_count;
    op = op_with_more_results(op, type, type->part_count);
    Values all = build_finish(op);
    Builder b = builder_after(op);
    Values components = {all.at + first + 1, (size_t)type->part_count - 1};
    value_replace(all.at[result], build_optional(&b, all.at[first], components));
    return op;
}

static Value *build_zeros_like(Builder *b, Value *x) {
    return value_dtype(x) == DT_VARIANT
               ? build_variant_zeros(b, x)
               : build_broadcast(b, build_zero(b, value_dtype(x)), build_dims(b, x));
}

static bool is_true(const Value *flag) {
    double number;
    return value_is_splat(flag, &number) && number != 0;
}

static Value *add_optionals(Builder *b, const Op *x, const Op *y) {
    if (x->operand_count == 1 || y->operand_count == 1) {
        return op_result(x->operand_count == 1 ? y : x, 0);
    }
    if (x->operand_count != y->operand_count || !is_true(op_operand(x, 0)) ||
        !is_true(op_operand(y, 0))) {
        return NULL;
    }
    Value **sums = NEW_ARRAY(b->arena, Value *, x->operand_count);
    for (int i = 1; i < x->operand_count; i++) {
        bool is_nested = value_dtype(op_operand(x, i)) == DT_VARIANT;
        sums[i - 1] =
            (is_nested ? build_variant_add : build_add)(b, op_operand(x, i), op_operand(y, i));
    }
    return build_optional(b, op_operand(x, 0), (Values){sums, (size_t)x->operand_count - 1});
}

// What an op on an optional that is made in plain sight comes to; else NULL.
static Value *see_through(Builder *b, const Op *op, const Op *optional) {
    Value *has_value = op_operand(optional, 0);
    int64_t index = op_int(op, "index", 0);
    switch (op_code(op)) {
    case OP_OPTIONAL_HAS:
        return optional->operand_count > 1 ? has_value : build_zero(b, DT_BOOL);
    case OP_OPTIONAL_GET:
        if (index < 0 || index >= optional->operand_count - 1) {
            return NULL;
        }
        build_assert(b, has_value, NO_VALUES, "the optional has no value");
        return op_operand(optional, (int)index + 1);
    case OP_VARIANT_ZEROS: {
        Value **zeros = NEW_ARRAY(b->arena, Value *, optional->operand_count);
        for (int i = 1; i < optional->operand_count; i++) {
            zeros[i - 1] = build_zeros_like(b, op_operand(optional, i));
        }
        return build_optional(b, has_value, (Values){zeros, (size_t)optional->operand_count - 1});
    }
    case OP_VARIANT_ADD: {
        const Op *other = value_op(op_operand(op, 1), OP_OPTIONAL);
        return other ? add_optionals(b, optional, other) : NULL;
    }
    default:
        return NULL;
    }
}

static Status decompose_op(Op *op, void *changed) {
    for (int i = 0; op_code(op) == OP_CASE && i < op->result_count; i++) {
        if (has_ranked_parts(op_result(op, i)->type) && all_branches_make(op, i)) {
            op = split_result(op, i);
            *(bool *)changed = true;
        }
    }
    const Op *optional = op->operand_count ? value_op(op_operand(op, 0), OP_OPTIONAL) : NULL;
    Builder b = builder_before(op);
    Value *plain = optional ? see_through(&b, op, optional) : NULL;
    if (plain) {
        op_replace(op, VALUES(plain));
        *(bool *)changed = true;
    }
    return OK;
}

static void add_result(Op *function, int from, const char *suffix, Value *value) {
    Arena *arena = function->module->arena;
    op_add_operands(op_body(function, 0)->last, VALUES(value));
    op_set_attr(function, "res_attrs", NULL);
    op_set_attr(function, ENTRY_OUTPUT_TENSORS, NULL);
    const Attr *old = op_attr(function, ENTRY_OUTPUTS);
    if (old && old->kind == ATTR_ARRAY && (size_t)from < old->array.count &&
        old->array.at[from]->kind == ATTR_STRING) {
        size_t count = old->array.count;
        const Attr **names = NEW_ARRAY(arena, const Attr *, count + 1);
        memcpy((void *)names, (const void *)old->array.at, count * sizeof(const Attr *));
        names[count] =
            attr_text(arena, arena_printf(arena, "%s.%s", names[from]->string.data, suffix));
        op_set_attr(function, ENTRY_OUTPUTS, attr_array(arena, names, count + 1));
    }
}

// No model returns an optional, but text for `runnel opt` may. Its first component takes its place;
// the others and the flag follow the last result.
static void split_returned(Op *function, bool *changed) {
    Op *end = op_body(function, 0)->last;
    for (int i = 0; i < end->operand_count; i++) {
        const Op *optional = value_op(op_operand(end, i), OP_OPTIONAL);
        if (!optional || optional->operand_count == 1) {
            continue;
        }
        op_set_operand(end, i, op_operand(optional, 1));
        for (int part = 2; part < optional->operand_count; part++) {
            add_result(function, i, arena_printf(function->module->arena, "%d", part - 1),
                       op_operand(optional, part));
        }
        add_result(function, i, "has_value", op_operand(optional, 0));
        *changed = true;
    }
}

static Status decompose_optionals(PassContext *context, Op *function) {
    bool changed = false;
    TRY(op_walk(function, decompose_op, &changed));
    split_returned(function, &changed);
    if (!changed) {
        return OK;
    }
    prune_regions(context->scratch, function);
    return lower_function(context, function);
}

const Pass decompose_optionals_pass = {"decompose-optionals",
                                       "turn optionals into a flag and plain tensors",
                                       .on_function = decompose_optionals};

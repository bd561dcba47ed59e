// Lowering `if` and `case`.
#include "ir/named.h"
#include "lower/variants.h"
#include "passes/lower/lowerer.h"

static Value *build_index(Builder *b, const Op *op, Value *selector) {
    if (control_kind(op) == CONTROL_CASE) {
        return build_reshape(b, selector, NO_DIMS);
    }
    return build_cast(b, build_unary(b, SCALAR_NOT, build_truth(b, selector)), DT_I32);
}

// Lowers a branch, and returns what it yields for those of the op's results that are used.
static Status lower_branch(Lowerer *lowerer, Builder *b, const Op *op, int region,
                           Value **yielded) {
    Block *source = op_body(op, region);
    REQUIRE(source->arguments.count == 0, RN_INVALID_MODEL, "a branch has arguments");
    TRY(lower_ops(lowerer, b, source->first));
    REQUIRE(source->last->operand_count == op->result_count, RN_INVALID_MODEL,
            "a branch yields %d values for %d results", source->last->operand_count,
            op->result_count);
    Values values = lowered_operands(lowerer, source->last);
    for (int i = 0; i < op->result_count; i++) {
        if (op_result(op, i)->uses) {
            *yielded++ = values.at[i];
        }
    }
    return OK;
}

static void map_used_results(Lowerer *lowerer, const Op *op, Value *const *values) {
    for (int i = 0; i < op->result_count; i++) {
        if (op_result(op, i)->uses) {
            value_map_set(&lowerer->values, op_result(op, i), *values++);
        }
    }
}

// A branch whose shapes cannot work is a fault only for a call that takes it.
static void build_faulty_branch(Builder *b, const char *message, Values model, Value **yielded) {
    while (b->block->last) {
        op_erase(b->block->last);
    }
    build_assert(b, build_zero(b, DT_BOOL), NO_VALUES, message);
    for (size_t i = 0; i < model.count; i++) {
        yielded[i] = build_placeholder(b, model.at[i]->type);
    }
}

// The value that every branch yields at this place, which then comes from outside; else NULL.
static Value *common_value(Builder *b, Value **const *yields, int regions, size_t index) {
    Value *first = yields[0][index];
    bool is_common = regions > 1;
    for (int region = 1; region < regions; region++) {
        Value *value = yields[region][index];
        is_common &= value == first;
        if (value_dtype(value) != value_dtype(first) || value_rank(value) != value_rank(first)) {
            build_fail(b, RN_UNSUPPORTED, "one branch gives %s where another gives %s",
                       describe_type(first->type).text, describe_type(value->type).text);
        }
    }
    return is_common ? first : NULL;
}

static bool is_fake(const Op *op, int region, int result) {
    const Op *source = skip_identities(op_operand(op_body(op, region)->last, result))->op;
    return op_is_named(source, "tf.FakeParam");
}

// A FakeParam stands for what only another branch computes, so it takes that branch's type.
static void fit_fakes(Builder *b, const Op *op, int region, Value **const *yields,
                      const char *const *faults) {
    for (int i = 0, at = 0; i < op->result_count; at += op_result(op, i++)->uses != NULL) {
        for (int other = 0;
             op_result(op, i)->uses && is_fake(op, region, i) && other < op->region_count;
             other++) {
            if (!faults[other] && !is_fake(op, other, i)) {
                yields[region][at] = build_placeholder(b, yields[other][at]->type);
                break;
            }
        }
    }
}

static Values build_case(Lowerer *lowerer, Builder *b, const Op *op, Value *index, size_t count) {
    Arena *scratch = lowerer->scratch;
    int regions = op->region_count;
    Op *control = build_control(b, OP_CASE, VALUES(index), NO_ATTRS, regions, (int)count);
    Value ***yields = NEW_ARRAY(scratch, Value **, regions);
    const char **faults = NEW_ARRAY(scratch, const char *, regions);
    Value **sound = NULL;
    for (int region = 0; region < regions; region++) {
        Builder inner = builder_at_end(op_body(control, region), op->location);
        yields[region] = NEW_ARRAY(scratch, Value *, count);
        Status status = lower_branch(lowerer, &inner, op, region, yields[region]);
        if (!status) {
            sound = yields[region];
            continue;
        }
        if (rn_status_code(status) != RN_INVALID_ARGUMENT || (!sound && region == regions - 1)) {
            status_unwind(status);
        }
        faults[region] = arena_printf(scratch, "%s", rn_status_message(status));
        rn_status_free(status);
    }
    for (int region = 0; region < regions; region++) {
        Builder inner = builder_at_end(op_body(control, region), op->location);
        if (faults[region]) {
            build_faulty_branch(&inner, faults[region], (Values){sound, count}, yields[region]);
        } else {
            fit_fakes(&inner, op, region, yields, faults);
        }
        build_yield(&inner, (Values){yields[region], count});
    }
    Value **results = NEW_ARRAY(scratch, Value *, count);
    for (size_t i = 0; i < count; i++) {
        results[i] = common_value(b, yields, regions, i);
    }
    Values finished = build_finish(control);
    for (size_t i = 0; i < count; i++) {
        results[i] = results[i] ? results[i] : finished.at[i];
    }
    return (Values){results, count};
}

void lower_branches(Lowerer *lowerer, Builder *b, const Op *op) {
    Value *index = build_index(b, op, value_map_get(&lowerer->values, op_operand(op, 0)));
    size_t count = 0;
    for (int i = 0; i < op->result_count; i++) {
        count += op_result(op, i)->uses != NULL;
    }
    Ints known = INTS(0);
    if (op->region_count > 1 && !value_known_ints(index, &known)) {
        map_used_results(lowerer, op, build_case(lowerer, b, op, index, count).at);
        return;
    }
    bool exists = known.at[0] >= 0 && known.at[0] < op->region_count;
    Value **yielded = NEW_ARRAY(lowerer->scratch, Value *, count);
    status_unwind_if(
        lower_branch(lowerer, b, op, exists ? (int)known.at[0] : op->region_count - 1, yielded));
    map_used_results(lowerer, op, yielded);
}

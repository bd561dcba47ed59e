// The types of rn.case, rn.while and rn.scan. The plan runs them: see plan/control.c.
#include "ops/build.h"
#include "ops/variants/variant.h"

static Status find_yield(const Op *op, int region, size_t arguments, int values, const Op **yield) {
    const Block *block = op_body(op, region);
    *yield = block->last;
    REQUIRE(!block->next && block->arguments.count == arguments && *yield &&
                op_code(*yield) == OP_YIELD && (*yield)->operand_count == values,
            RN_INVALID_MODEL, "region %d of %s must take %zu values and yield %d", region,
            op->name->text, arguments, values);
    return OK;
}

static bool is_scalar(const Type *type, DType dtype) {
    return type->dtype == dtype && type->shape.rank == 0;
}

static Status infer_case(Inference *in) {
    const Op *op = in->op;
    REQUIRE(is_scalar(in->operands[0], DT_I32) && op->region_count > 0, RN_INVALID_MODEL,
            "rn.case needs an int32 scalar and a region");
    for (int region = 0; region < op->region_count; region++) {
        const Op *yield = NULL;
        TRY(find_yield(op, region, 0, op->result_count, &yield));
        for (int i = 0; i < op->result_count; i++) {
            const Type *type = op_operand(yield, i)->type;
            REQUIRE(region == 0 || type->dtype == in->results[i].dtype, RN_INVALID_MODEL,
                    "branches give %s and %s", dtype_name(in->results[i].dtype),
                    dtype_name(type->dtype));
            in->results[i] = region == 0 ? *type : *type_widen(in->arena, &in->results[i], type);
        }
    }
    return OK;
}

static Status check_passed(const Type *given, const Value *argument) {
    REQUIRE(given->dtype == value_dtype(argument) &&
                shape_compatible(&given->shape, value_shape(argument)),
            RN_INVALID_ARGUMENT, "a loop passes %s where it carries %s", describe_type(given).text,
            describe_type(argument->type).text);
    return OK;
}

static Status infer_while(Inference *in) {
    const Op *op = in->op;
    int count = op->operand_count;
    REQUIRE(op->region_count == 2 && op->result_count == count, RN_INVALID_MODEL,
            "rn.while needs two regions, and a result for each operand");
    const Op *test = NULL;
    const Op *next = NULL;
    TRY(find_yield(op, 0, count, 1, &test));
    TRY(find_yield(op, 1, count, count, &next));
    REQUIRE(is_scalar(op_operand(test, 0)->type, DT_BOOL), RN_INVALID_MODEL,
            "a loop's condition must be a bool scalar");
    for (int i = 0; i < count; i++) {
        const Value *carried = op_body(op, 1)->arguments.at[i];
        TRY(check_passed(in->operands[i], carried));
        TRY(check_passed(op_operand(next, i)->type, carried));
        TRY(check_passed(carried->type, op_body(op, 0)->arguments.at[i]));
        in->results[i] = *carried->type;
    }
    return OK;
}

static Status infer_scan(Inference *in) {
    const Op *op = in->op;
    int last = op->operand_count - 1;
    int64_t carried = op_int(op, "carried", 0);
    REQUIRE(op->region_count == 1 && carried >= 0 && carried <= last &&
                carried <= op->result_count && is_scalar(in->operands[last], DT_I64),
            RN_INVALID_MODEL, "rn.scan needs a region, its carried values and a count");
    const Op *yield = NULL;
    TRY(find_yield(op, 0, last + 1, op->result_count, &yield));
    Value *const *arguments = op_body(op, 0)->arguments.at;
    REQUIRE(is_scalar(arguments[0]->type, DT_I64), RN_INVALID_MODEL, "rn.scan counts in int64");
    for (int i = 0; i < last; i++) {
        Type passed = *in->operands[i];
        if (i >= carried) {
            REQUIRE(passed.shape.rank > 0, RN_INVALID_ARGUMENT, "a sequence needs rows");
            memmove(passed.shape.dims, passed.shape.dims + 1, --passed.shape.rank * sizeof(Size));
        }
        TRY(check_passed(&passed, arguments[1 + i]));
    }
    for (int i = 0; i < op->result_count; i++) {
        const Type *yielded = op_operand(yield, i)->type;
        if (i < carried) {
            TRY(check_passed(yielded, arguments[1 + i]));
            in->results[i] = *arguments[1 + i]->type;
            continue;
        }
        REQUIRE(yielded->shape.rank >= 0, RN_UNSUPPORTED,
                "the rank of a loop's output is not known");
        in->results[i] = *yielded;
        in->results[i].shape = shape_stacked(infer_size(in, last), &yielded->shape);
    }
    return OK;
}

static Status infer_nothing(Inference *in) {
    (void)in;
    return OK;
}

static const OpDef case_op = {"rn.case", 0, 1, 1, VARIADIC, .infer = infer_case};
static const OpDef while_op = {"rn.while", OP_ANY_RANK, VARIADIC,
                               0,          VARIADIC,    .infer = infer_while};
static const OpDef scan_op = {"rn.scan", 0, VARIADIC, 1, VARIADIC, .infer = infer_scan};
static const OpDef yield_op = {"rn.yield", OP_ANY_RANK, VARIADIC, 0, 0, .infer = infer_nothing};

const OpDef *const control_ops[] = {&case_op, &while_op, &scan_op, &yield_op, NULL};

Op *build_control(Builder *b, OpCode code, Values operands, AttrList attrs, int region_count,
                  int result_count) {
    static const Type untyped = {TYPE_TENSOR, DT_NONE, {.rank = RANK_UNKNOWN}};
    Op *op = op_create(b->module, &(OpSpec){b->module->coded[code], b->location, operands, NULL,
                                            result_count, attrs, region_count});
    for (int i = 0; i < result_count; i++) {
        op->results[i].type = &untyped;
    }
    for (int i = 0; i < region_count; i++) {
        region_add_block(&op->regions[i]);
    }
    op_insert(op, b->block, b->before);
    return op;
}

void build_yield(Builder *b, Values values) {
    build_op(b, &yield_op, values, NO_ATTRS, 0);
}

Values build_finish(Op *control) {
    status_unwind_if(op_refresh(control));
    return op_results(control);
}

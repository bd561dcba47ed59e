// Lowering loops. The carried values start with the types of their initial values, and the body is
// lowered again with wider ones until what it yields fits them.
#include "lower/variants.h"
#include "passes/lower/lowerer.h"

typedef struct Carried {
    int place; // among the source loop's values
    Value *initial;
    const Type *type; // SIZE_UNKNOWN for each size that changes
} Carried;

typedef struct Loop {
    Lowerer *lowerer;
    Builder *b;
    const Op *source;
    Block *body;
    int first_argument; // of the body, that is carried
    Values operands;
    ARRAY(Carried) carried;
    Axes *varying; // by place; kept from an earlier visit, so that nesting costs no more attempts
    Op *control;
    bool has_widened;
} Loop;

static void free_axes(Loop *loop, Carried *carried, Axes axes) {
    Shape shape = carried->type->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (axes >> axis & 1) {
            shape.dims[axis] = SIZE_UNKNOWN;
        }
    }
    if (!shape_equal(&shape, &carried->type->shape)) {
        carried->type = type_with_shape(loop->b->arena, carried->type, shape);
        loop->has_widened = true;
    }
}

static Axes unknown_axes(const Shape *shape) {
    Axes axes = shape->rank == RANK_UNKNOWN ? ~0U : 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        axes |= (Axes)(shape->dims[axis] == SIZE_UNKNOWN) << axis;
    }
    return axes;
}

static bool is_passed_on(const Value *yielded, const Value *argument) {
    return skip_identities(yielded) == argument;
}

// Values that the body passes on unchanged are not carried.
static void find_carried(Loop *loop, int count) {
    Arena *scratch = loop->lowerer->scratch;
    const Op *yield = loop->body->last;
    if (!yield || yield->operand_count < count ||
        (int)loop->body->arguments.count < loop->first_argument + count) {
        build_fail(loop->b, RN_INVALID_MODEL, "the loop's body does not carry %d values", count);
    }
    TableEntry *memory = table_entry(&loop->lowerer->varying, KEY_OF(loop->source));
    if (!memory->value) {
        memory->value = NEW_ARRAY(scratch, Axes, count);
    }
    loop->varying = memory->value;
    for (int i = 0; i < count; i++) {
        Value *initial = loop->operands.at[i];
        if (is_passed_on(op_operand(yield, i),
                         loop->body->arguments.at[loop->first_argument + i])) {
            value_map_set(&loop->lowerer->values, op_result(loop->source, i), initial);
        } else {
            Carried carried = {i, initial, initial->type};
            free_axes(loop, &carried, loop->varying[i]);
            ARRAY_PUSH(scratch, loop->carried, carried);
        }
    }
}

static void add_carried_arguments(Loop *loop, const Block *source, Block *block, int count) {
    ValueMap *values = &loop->lowerer->values;
    for (int i = 0; i < count; i++) {
        value_map_set(values, source->arguments.at[loop->first_argument + i], loop->operands.at[i]);
    }
    for (size_t i = 0; i < loop->carried.count; i++) {
        const Carried *carried = &loop->carried.at[i];
        const Type *type = type_with_symbols(loop->b->module, carried->type);
        value_map_set(values, source->arguments.at[loop->first_argument + carried->place],
                      block_add_argument(block, type));
    }
}

// The carried ones among a list of values for all `count` places, then the rest of the list.
static Values select_carried(Loop *loop, Values values, size_t count) {
    Value **selected = NEW_ARRAY(loop->lowerer->scratch, Value *, values.count);
    size_t at = 0;
    for (; at < loop->carried.count; at++) {
        selected[at] = values.at[loop->carried.at[at].place];
    }
    for (size_t i = count; i < values.count; i++) {
        selected[at++] = values.at[i];
    }
    return (Values){selected, at};
}

static Status widen_carried(Loop *loop, Values yielded) {
    for (size_t i = 0; i < loop->carried.count; i++) {
        Carried *carried = &loop->carried.at[i];
        const Type *next = yielded.at[i]->type;
        const Type *both = type_widen(loop->b->arena, carried->type, next);
        REQUIRE(both && both->shape.rank != RANK_UNKNOWN, RN_UNSUPPORTED,
                "a value that the loop carries changes from %s to %s",
                describe_type(carried->type).text, describe_type(next).text);
        loop->has_widened |= !type_equal(both, carried->type);
        loop->varying[carried->place] |= unknown_axes(&both->shape);
        carried->type = both;
    }
    return OK;
}

static Status lower_body(Loop *loop, Block *block, int count) {
    Builder inner = builder_at_end(block, loop->source->location);
    TRY(lower_ops(loop->lowerer, &inner, loop->body->first));
    Values yielded =
        select_carried(loop, lowered_operands(loop->lowerer, loop->body->last), (size_t)count);
    build_yield(&inner, yielded);
    return widen_carried(loop, yielded);
}

static Status attempt_while(Loop *loop, int count) {
    Block *condition = op_body(loop->source, 0);
    REQUIRE((int)condition->arguments.count == count && loop->source->result_count == count &&
                loop->body->last->operand_count == count,
            RN_INVALID_MODEL, "the loop's regions do not carry its %d values", count);
    Values initial = select_carried(loop, loop->operands, (size_t)count);
    loop->control = build_control(loop->b, OP_WHILE, initial, NO_ATTRS, 2, (int)initial.count);

    Builder inner = builder_at_end(op_body(loop->control, 0), loop->source->location);
    add_carried_arguments(loop, condition, inner.block, count);
    TRY(lower_ops(loop->lowerer, &inner, condition->first));
    for (int i = 1; i < condition->last->operand_count; i++) {
        REQUIRE(i <= count &&
                    is_passed_on(op_operand(condition->last, i), condition->arguments.at[i - 1]),
                RN_UNSUPPORTED, "the loop's condition changes the values that it carries");
    }
    Value *goes_on = value_map_get(&loop->lowerer->values, op_operand(condition->last, 0));
    build_yield(&inner, VALUES(build_truth(&inner, goes_on)));

    add_carried_arguments(loop, loop->body, op_body(loop->control, 1), count);
    return lower_body(loop, op_body(loop->control, 1), count);
}

static Status attempt_scan(Loop *loop, int count) {
    const Op *source = loop->source;
    Arena *arena = loop->b->arena;
    REQUIRE(loop->body->arguments.count == loop->operands.count &&
                loop->body->last->operand_count == source->result_count,
            RN_INVALID_MODEL, "the scan's body does not match its operands and results");
    int64_t carried = (int64_t)loop->carried.count;
    loop->control =
        build_control(loop->b, OP_SCAN, select_carried(loop, loop->operands, (size_t)count),
                      ATTRS({"carried", attr_int(arena, carried)},
                            {"reverse", attr_bool(op_bool(source, "reverse", false))}),
                      1, source->result_count - count + (int)carried);
    Block *block = op_body(loop->control, 0);
    ValueMap *values = &loop->lowerer->values;
    value_map_set(values, loop->body->arguments.at[0],
                  block_add_argument(block, type_tensor(arena, DT_I64, SCALAR_SHAPE)));
    add_carried_arguments(loop, loop->body, block, count);
    for (size_t i = (size_t)count; i + 1 < loop->operands.count; i++) {
        const Type *sequence = loop->operands.at[i]->type;
        REQUIRE(sequence->shape.rank > 0, RN_INVALID_MODEL, "a scan's sequence is a scalar");
        value_map_set(values, loop->body->arguments.at[i + 1],
                      block_add_argument(block, type_of_row(arena, sequence)));
    }
    return lower_body(loop, block, count);
}

// A body that fails on the first trip's shapes, such as an empty history, may work on later ones.
static void widen_to_declared(Loop *loop) {
    for (size_t i = 0; i < loop->carried.count; i++) {
        Carried *carried = &loop->carried.at[i];
        const Value *declared = loop->body->arguments.at[carried->place];
        const Type *type = type_without_symbols(loop->b->arena, declared->type);
        loop->varying[carried->place] |= unknown_axes(&type->shape);
        free_axes(loop, carried, loop->varying[carried->place]);
    }
}

static void lower_loop(Loop *loop, int count, Status (*attempt)(Loop *loop, int count)) {
    const Op *source = loop->source;
    find_carried(loop, count);
    do {
        if (loop->control) {
            op_erase(loop->control);
        }
        loop->has_widened = false;
        Status status = attempt(loop, count);
        if (status && rn_status_code(status) == RN_INVALID_ARGUMENT && attempt == attempt_while) {
            widen_to_declared(loop);
        }
        if (status && !loop->has_widened) {
            status_unwind(status);
        }
        rn_status_free(status);
    } while (loop->has_widened);

    Values results = build_finish(loop->control);
    size_t carried = loop->carried.count;
    for (size_t i = 0; i < results.count; i++) {
        int place = i < carried ? loop->carried.at[i].place : count + (int)(i - carried);
        value_map_set(&loop->lowerer->values, op_result(source, place), results.at[i]);
    }
}

void lower_while(Lowerer *lowerer, Builder *b, const Op *op) {
    Loop loop = {lowerer, b, op, op_body(op, 1), 0, lowered_operands(lowerer, op)};
    lower_loop(&loop, op->operand_count, attempt_while);
}

void lower_scan(Lowerer *lowerer, Builder *b, const Op *op) {
    int64_t count = op_int(op, "carried", 0);
    if (count < 0 || count >= op->operand_count || count > op->result_count) {
        build_fail(b, RN_INVALID_MODEL, "the scan cannot carry %lld values", (long long)count);
    }
    Loop loop = {lowerer, b, op, op_body(op, 0), 1, lowered_operands(lowerer, op)};
    lower_loop(&loop, (int)count, attempt_scan);
}

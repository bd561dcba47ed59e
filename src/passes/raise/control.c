// Raising loops, branches and variables.
#include "passes/raise/raise.h"

#include "passes/raise/tflite.h"
#include "passes/regions.h"

// A builtin with the op's results, and two regions that are still empty.
static Op *lite_control(Builder *b, const char *name, Values operands, const Op *op) {
    const Type **types = NEW_ARRAY(b->arena, const Type *, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        types[i] = op->results[i].type;
    }
    Op *control =
        op_create(b->module, &(OpSpec){module_name(b->module, string_from(name)), b->location,
                                       operands, types, op->result_count, .region_count = 2});
    op_insert(control, b->block, b->before);
    return control;
}

static Values raise_while(Builder *b, Op *op) {
    Op *loop = lite_control(b, "tfl.while", op_operands(op, 0), op);
    for (int i = 0; i < 2; i++) {
        region_take(&loop->regions[i], &op->regions[i]);
    }
    return op_results(loop);
}

// The regions from `first` on, as a chain of two-way branches.
static Values branch_chain(Builder *b, Op *op, int first) {
    Value *chosen = build_equal(b, op_operand(op, 0), build_scalar(b, DT_I32, first));
    Op *branch = lite_control(b, "tfl.if", VALUES(chosen), op);
    region_take(&branch->regions[0], &op->regions[first]);
    if (first + 2 == op->region_count) {
        region_take(&branch->regions[1], &op->regions[first + 1]);
    } else {
        Builder rest = builder_at_end(region_add_block(&branch->regions[1]), b->location);
        build_yield(&rest, branch_chain(&rest, op, first + 1));
    }
    return op_results(branch);
}

// Moves all of a block but its last op to the builder's place.
static void move_ops(Builder *b, Block *block) {
    while (block->first != block->last) {
        op_insert(block->first, b->block, b->before);
    }
}

static Values raise_case(Builder *b, Op *op) {
    if (op->region_count > 1) {
        return branch_chain(b, op, 0);
    }
    move_ops(b, op_body(op, 0));
    return op_operands(op_body(op, 0)->last, 0);
}

// Whether only an empty input could leave the scan without a trip.
static bool has_trips(const Op *scan) {
    const Size *count = op_operand(scan, scan->operand_count - 1)->facts;
    const Op *function = scan;
    while (op_code(function) != OP_FUNC) {
        function = op_parent(function);
    }
    const Block *body = op_body(function, 0);
    for (size_t i = 0; count && i < body->arguments.count; i++) {
        for (int axis = 0; axis < value_rank(body->arguments.at[i]); axis++) {
            if (size_is_symbol(*count) && *count == value_size(body->arguments.at[i], axis)) {
                return true;
            }
        }
    }
    return count && *count > 0;
}

// LiteRT checks the body's writes even if it takes no trip, and so may need a spare row.
static Value *empty_output(Builder *b, Value *output, bool has_spare) {
    Dims dims;
    // LiteRT cannot write rows of float16.
    Value *zero = build_zero(b, value_dtype(output) == DT_F16 ? DT_F32 : value_dtype(output));
    lite_require(b, "tfl.dynamic_update_slice", VALUES(zero));
    if (!build_dims_of(b, value_shape(output), &dims)) {
        build_needs_shapes(b, "the size of a loop's output is not known before the loop");
    }
    dims.at[0] = has_spare ? build_max(b, dims.at[0], build_size(b, 1)) : dims.at[0];
    return build_broadcast(b, zero, dims);
}

static Value *with_row(Builder *b, Value *buffer, Value *index, Value *row) {
    Value *first = build_expand(b, index, 0);
    row = build_cast(b, row, value_dtype(buffer));
    Value *starts = build_concat(b, VALUES(first, lite_ints(b, (Ints){value_rank(row)})), 0);
    return lite_value(b, "tfl.dynamic_update_slice",
                      VALUES(buffer, build_expand(b, row, 0), starts), NO_ATTRS, buffer->type);
}

// A while loop that carries an int32 index, the scan's carried values, and its outputs.
static Values raise_scan(Builder *b, Op *op) {
    int carried = (int)op_int(op, "carried", 0);
    int total = op->result_count + 1;
    bool reverse = op_bool(op, "reverse", false), has_spare = !has_trips(op);
    Block *old_body = op_body(op, 0);
    Value *count = build_cast(b, op_operand(op, op->operand_count - 1), DT_I32);
    Value *step = build_scalar(b, DT_I32, reverse ? -1 : 1);
    Value **values = NEW_ARRAY(b->arena, Value *, total);
    values[0] = reverse ? build_add(b, count, step) : build_scalar(b, DT_I32, 0);
    for (int i = 0; i < op->result_count; i++) {
        values[i + 1] =
            i < carried ? op_operand(op, i) : empty_output(b, op_result(op, i), has_spare);
    }
    Op *loop = build_control(b, OP_WHILE, (Values){values, total}, NO_ATTRS, 2, total);
    for (int region = 0; region < 2; region++) {
        for (int i = 0; i < total; i++) {
            block_add_argument(op_body(loop, region),
                               i && i <= carried ? op->results[i - 1].type : values[i]->type);
        }
    }
    Builder test = builder_at_end(op_body(loop, 0), b->location);
    Value *index = test.block->arguments.at[0];
    build_yield(&test,
                VALUES(reverse ? build_less(&test, step, index) : build_less(&test, index, count)));

    Builder body = builder_at_end(op_body(loop, 1), b->location);
    Value *const *arguments = body.block->arguments.at;
    index = arguments[0];
    value_replace(old_body->arguments.at[0], build_cast(&body, index, DT_I64));
    for (int i = 0; i < op->operand_count - 1; i++) {
        value_replace(old_body->arguments.at[i + 1],
                      i < carried ? arguments[i + 1]
                                  : build_gather(&body, op_operand(op, i), index, 0, 0));
    }
    move_ops(&body, old_body);
    values[0] = build_add(&body, index, step);
    for (int i = 0; i < op->result_count; i++) {
        Value *given = op_operand(old_body->last, i);
        values[i + 1] = i < carried ? given : with_row(&body, arguments[i + 1], index, given);
    }
    build_yield(&body, (Values){values, total});
    Value *const *results = build_finish(loop).at + 1;
    Value *zero = build_size(b, 0);
    Value *rows = build_max(b, op_operand(op, op->operand_count - 1), zero);
    for (int i = 0; i < op->result_count; i++) {
        values[i] =
            i >= carried && has_spare ? build_slice_axis(b, results[i], 0, zero, rows) : results[i];
        values[i] =
            i < carried ? values[i] : build_cast(b, values[i], value_dtype(op_result(op, i)));
    }
    return (Values){values, op->result_count};
}

// LiteRT has no assertions, but its gather fails on an index out of range.
static Values raise_assert(Builder *b, Op *op) {
    Value *holds = op_operand(op, 0);
    holds = build_reduce(b, REDUCE_MIN, holds, (1u << value_rank(holds)) - 1, false);
    Value *index = build_cast(b, build_unary(b, SCALAR_NOT, holds), DT_I32);
    lite_value(b, "tfl.gather", VALUES(lite_ints(b, INTS(0)), index),
               ATTRS({LITE_CHECK, attr_unit()}), index->type);
    return NO_VALUES;
}

// ---- Variables ----

// LiteRT does not tell what reads a variable of its new size.
static Value *handle_of(Builder *b, const Op *op) {
    if (op->result_count && !shape_is_static(&result_type(op)->shape)) {
        build_fail(b, RN_UNSUPPORTED, "a variable in LiteRT must keep one shape");
    }
    return lite_value(b, "tfl.var_handle", NO_VALUES,
                      ATTRS({"container", attr_text(b->arena, "")},
                            {"shared_name", op_require_attr(op, "name", ATTR_STRING)}),
                      type_tensor(b->arena, DT_RESOURCE, SCALAR_SHAPE));
}

static Value *raise_read(Builder *b, const Op *op) {
    return lite_value(b, "tfl.read_variable", VALUES(handle_of(b, op)), NO_ATTRS, result_type(op));
}

static Values raise_write(Builder *b, Op *op) {
    lite_op(b, "tfl.assign_variable", VALUES(handle_of(b, op), op_operand(op, 0)), NO_ATTRS, NULL,
            0);
    return NO_VALUES;
}

static Status note_variable(Op *op, void *names) {
    if (op_code(op) == OP_VARIABLE_READ || op_code(op) == OP_VARIABLE_WRITE) {
        table_set(names, op_string(op, "name", ""), op);
    }
    return OK;
}

// Copies an initializer that touches a variable; those of tables are of no use without their ops.
static void append_initializer(Builder *b, Op *function) {
    Table touched = {b->arena};
    status_unwind_if(op_walk(function, note_variable, &touched));
    ValueMap map = {b->arena};
    Block *body = op_body(function, 0);
    for (Op *op = body->first; touched.entries.count && op != body->last; op = op->next) {
        op_insert(op_clone(op, &map), b->block, NULL);
    }
}

Op *tflite_state_initializer(Module *module, Op *const *signatures, size_t count) {
    Table used = {module->arena};
    for (size_t i = 0; i < count; i++) {
        status_unwind_if(op_walk(signatures[i], note_variable, &used));
    }
    if (!used.entries.count) {
        return NULL;
    }
    Op *function = function_create(module, string_from("rn.state_initializer"));
    Builder b = builder_at_end(op_body(function, 0), (Location){0});
    FOR_EACH_OP (op, module_body(module)) {
        String name = op_string(op, "sym_name", "");
        if (op_code(op) == OP_GLOBAL && op_attr(op, "value") && table_get(&used, name)) {
            Constant *value = op_require_attr(op, "value", ATTR_CONSTANT)->constant;
            build_variable_write(&b, name, build_constant(&b, value));
        }
    }
    FOR_EACH_OP (op, module_body(module)) {
        if (op_attr(op, ENTRY_INITIALIZER)) {
            append_initializer(&b, op);
        }
    }
    op_insert(op_create(module, &(OpSpec){module->coded[OP_RETURN]}), b.block, NULL);
    return function;
}

const Raising control_raisings[] = {
    {"rn.while", .many = raise_while},
    {"rn.case", .many = raise_case},
    {"rn.scan", .many = raise_scan},
    {"rn.assert", .many = raise_assert},
    {"rn.variable_read", raise_read},
    {"rn.variable_write", .many = raise_write},
    {0},
};

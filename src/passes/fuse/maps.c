// Joins a map with the maps that feed it, so that values between them stay in registers.
#include "ops/build.h"
#include "ops/elementwise/map_opcodes.h"
#include "passes/pass.h"

// Each op's mark is its position in its block.
static intptr_t position_in(const Op *op, const Block *block) {
    while (op && op->block != block) {
        op = op_parent(op);
    }
    return op ? (intptr_t)op->mark : -1;
}

static bool is_used_beyond(const Value *value, const Op *consumer) {
    FOR_EACH_USE (use, value) {
        if (use->op != consumer) {
            return true;
        }
    }
    return false;
}

static bool may_be_size(const Value *value) {
    int64_t count = shape_count(value_shape(value));
    return dtype_is_integer(value_dtype(value)) && count >= 0 && count <= MAX_FACTS;
}

// A producer that the consumer broadcasts would be computed over and over. One whose results are
// also used elsewhere must have exactly the consumer's shape, and not be a size: that has to stay
// known before any data is.
static bool shapes_allow(const Op *producer, const Op *consumer) {
    const Shape *from = value_shape(op_result(producer, 0)),
                *to = value_shape(op_result(consumer, 0));
    bool exact = from->rank == to->rank && !may_be_size(op_result(producer, 0)), broadcast = false;
    for (int back = 1; back <= to->rank; back++) {
        Size size = back <= from->rank ? from->dims[from->rank - back] : 1;
        exact &= size_same(size, to->dims[to->rank - back]);
        broadcast |= size == 1 && to->dims[to->rank - back] != 1;
    }
    for (int i = 0; !exact && i < producer->result_count; i++) {
        broadcast |= is_used_beyond(op_result(producer, i), consumer);
    }
    return !broadcast;
}

// The one of the two in whose place both can run; NULL if an op between them must stay between.
static Op *common_place(Op *producer, Op *consumer) {
    // So that a value with very many readers costs no more than they do.
    enum { MAX_USES_SEEN = 64 };
    bool sinks = true, rises = true;
    int seen = 0;
    for (int i = 0; i < producer->result_count; i++) {
        for (const Use *use = op_result(producer, i)->uses; sinks && use; use = use->next) {
            sinks = ++seen <= MAX_USES_SEEN &&
                    position_in(use->op, consumer->block) >= (intptr_t)consumer->mark;
        }
    }
    for (int i = 0; i < consumer->operand_count; i++) {
        rises &=
            position_in(op_operand(consumer, i)->op, consumer->block) <= (intptr_t)producer->mark;
    }
    return sinks ? consumer : rises ? producer : NULL;
}

enum { MAX_JOINED = 2 * MAP_MAX_OPERANDS };

typedef struct Joined {
    Program program;
    Value *inputs[MAX_JOINED], *outputs[MAX_JOINED];
    int results[MAX_JOINED];
    Instruction instructions[2 * MAP_MAX_INSTRUCTIONS];
} Joined;

static int input_register(Joined *joined, Value *value) {
    int index = 0;
    while (index < joined->program.input_count && joined->inputs[index] != value) {
        index++;
    }
    joined->program.input_count += index == joined->program.input_count;
    joined->inputs[index] = value;
    return index;
}

// Appends a map's instructions, and fills `results` with the new registers of its results.
static void append_map(Joined *joined, const Op *op, const Op *producer, const int *produced,
                       int *results) {
    const Program *program = op_program(op);
    int renamed[MAP_MAX_OPERANDS + MAP_MAX_INSTRUCTIONS];
    for (int i = 0; i < program->input_count; i++) {
        Value *input = op_operand(op, i);
        renamed[i] = input->op == producer ? produced[input->index] : input_register(joined, input);
    }
    for (int i = 0; i < program->instruction_count; i++) {
        Instruction instruction = program->instructions[i];
        for (int k = 0; k < scalar_arity(instruction.op); k++) {
            instruction.operands[k] = renamed[instruction.operands[k]];
        }
        renamed[program->input_count + i] =
            joined->program.input_count + joined->program.instruction_count;
        joined->instructions[joined->program.instruction_count++] = instruction;
    }
    for (int i = 0; i < program->result_count; i++) {
        results[i] = renamed[program->results[i]];
    }
}

static void join_programs(Joined *joined, const Op *producer, const Op *consumer) {
    const Op *both[] = {producer, consumer};
    int results[2][MAP_MAX_OPERANDS];
    joined->program = (Program){.instructions = joined->instructions, .results = joined->results};
    for (int side = 0; side < 2; side++) {
        for (int i = 0; i < both[side]->operand_count; i++) {
            if (op_operand(both[side], i)->op != producer) {
                input_register(joined, op_operand(both[side], i));
            }
        }
    }
    for (int side = 0; side < 2; side++) {
        append_map(joined, both[side], producer, results[0], results[side]);
        for (int i = 0; i < both[side]->result_count; i++) {
            if (side == 1 || is_used_beyond(op_result(producer, i), consumer)) {
                joined->outputs[joined->program.result_count] = op_result(both[side], i);
                joined->results[joined->program.result_count++] = results[side][i];
            }
        }
    }
}

// Returns the joined map, or NULL.
static Op *try_join(Op *producer, Op *consumer) {
    if (!producer || producer->block != consumer->block || !shapes_allow(producer, consumer)) {
        return NULL;
    }
    unsigned kernels = map_joins(producer) & map_joins(consumer);
    // Sizes are evaluated when shapes are bound, and gain nothing.
    if (!kernels || (kernels == MAP_JOINS_WIDE && may_be_size(op_result(producer, 0)))) {
        return NULL;
    }
    int most = kernels & MAP_JOINS_LANES ? MAP_MAX_INSTRUCTIONS : WIDE_MAX_STEPS;
    Op *place = common_place(producer, consumer);
    Joined joined;
    join_programs(&joined, producer, consumer);
    const Program *program = &joined.program;
    if (!place || program->instruction_count > most ||
        program->input_count + program->result_count > MAP_MAX_OPERANDS) {
        return NULL;
    }
    const Type *types[MAP_MAX_OPERANDS];
    for (int i = 0; i < program->result_count; i++) {
        types[i] = joined.outputs[i]->type;
    }
    Module *module = consumer->module;
    Op *op = op_create(module, &(OpSpec){consumer->name,
                                         consumer->location,
                                         {joined.inputs, program->input_count},
                                         types,
                                         program->result_count,
                                         ATTRS({"program", attr_program(module->arena, program)})});
    op->mark = place->mark;
    op_insert(op, place->block, place);
    for (int i = 0; i < program->result_count; i++) {
        value_replace(joined.outputs[i], op_result(op, i));
    }
    op_erase(consumer);
    op_erase(producer);
    return op;
}

static void fuse_block(Block *block) {
    intptr_t position = 0;
    FOR_EACH_OP (op, block) {
        op->mark = (void *)position++;
    }
    FOR_EACH_OP (op, block) {
        for (int i = 0; i < op->region_count; i++) {
            fuse_block(op_body(op, i));
        }
        if (op_code(op) != OP_MAP || !map_joins(op)) {
            continue;
        }
        Op *map = op;
        for (int i = 0; i < map->operand_count; i++) {
            Op *joined = try_join(value_op(op_operand(map, i), OP_MAP), map);
            if (joined) {
                map = joined;
                i = -1;
            }
        }
    }
}

static Status fuse_maps(PassContext *context, Op *function) {
    (void)context;
    fuse_block(op_body(function, 0));
    return OK;
}

const Pass fuse_maps_pass = {"fuse-maps", "join elementwise ops into programs",
                             .on_function = fuse_maps};

// Raising a function: applies raisings until only builtins are left.
#include "passes/raise/raise.h"

#include "passes/dead.h"
#include "passes/raise/tflite.h"
#include "passes/simplify/decompose.h"

// A fault lists no more nodes than this, and then counts the rest.
enum { MOST_LISTED = 50 };

typedef struct Raiser {
    Text refusals;
    int refusal_count;
    Table refused; // the labels of nodes, so that each is listed once
    bool joins_complex;
    Op *op;
} Raiser;

static const Raising *find_raising(const Op *op) {
    static const Raising *const tables[] = {
        movement_raisings,  window_raisings,      reduction_raisings, control_raisings,
        selection_raisings, suppression_raisings, sampling_raisings,  audio_raisings};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Raising *row = tables[i]; row->name; row++) {
            if (op_is_named(op, row->name)) {
                return row;
            }
        }
    }
    return NULL;
}

static Values one_value(Builder *b, Value *value) {
    Value **list = NEW(b->arena, Value *);
    *list = value;
    return (Values){list, 1};
}

// LiteRT casts and reshapes float16, and does nothing else with it.
static bool computes_in_halves(const Op *op) {
    bool found = false;
    for (int i = 0; i < op->operand_count; i++) {
        found = found || value_dtype(op_operand(op, i)) == DT_F16;
    }
    return found && op->result_count && !op->region_count && op_scalar(op) != SCALAR_CAST &&
           op_code(op) != OP_DIM && op_code(op) != OP_RESHAPE && !op_is_named(op, "rn.bitcast");
}

// The op in float32, with its results rounded as they would have been.
static Values compute_in_floats(Builder *b, const Op *op) {
    Value **operands = NEW_ARRAY(b->arena, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        Value *x = op_operand(op, i);
        operands[i] = value_dtype(x) == DT_F16 ? build_cast(b, x, DT_F32) : x;
    }
    Values wide = op_code(op) == OP_MAP
                      ? one_value(b, build_scalar_op(b, op_scalar(op), DT_F32, operands))
                      : build_like(b, op, (Values){operands, op->operand_count});
    Value **results = NEW_ARRAY(b->arena, Value *, wide.count);
    for (size_t i = 0; i < wide.count; i++) {
        results[i] = build_cast(b, wide.at[i], value_dtype(&op->results[i]));
    }
    return (Values){results, wide.count};
}

static Values apply_raising(Builder *b, Op *op) {
    for (int i = 0; i < op->operand_count; i++) {
        if (op_operand(op, i)->type->quant) {
            build_fail(b, RN_UNSUPPORTED, "it is quantised already; convert the float model");
        }
    }
    if (op_code(op) == OP_MAP && op_scalar(op) == SCALAR_NONE) {
        return split_map(b, op);
    }
    if (computes_in_halves(op)) {
        return compute_in_floats(b, op);
    }
    if (is_complex_pair(op)) {
        return one_value(b, raise_complex_pair(b, op));
    }
    if (is_complex_op(op)) {
        return one_value(b, raise_complex(b, op));
    }
    if (op_code(op) == OP_MAP || op_code(op) == OP_FFT) {
        return one_value(b, op_code(op) == OP_MAP ? raise_map(b, op) : raise_fft(b, op));
    }
    const Raising *row = find_raising(op);
    if (!row) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT has no builtin for %s", op->name->text);
    }
    return row->one ? one_value(b, row->one(b, op)) : row->many(b, op);
}

static Status raise_op(void *context) {
    Op *op = ((Raiser *)context)->op;
    Builder b = builder_before(op);
    Values values = apply_raising(&b, op);
    // Later raisings compare symbols, so what the op knew of its results is kept.
    for (size_t i = 0; i < values.count; i++) {
        if (values.at[i]->op && !values.at[i]->uses && !value_constant(values.at[i])) {
            values.at[i]->type = op->results[i].type;
            values.at[i]->facts = op->results[i].facts;
        }
    }
    op_replace(op, values);
    return OK;
}

static void note_refusal(Raiser *raiser, const Op *op, Status status) {
    TableEntry *entry = table_entry(&raiser->refused, string_from(op_label(op)));
    if (!entry->value && raiser->refusal_count++ < MOST_LISTED) {
        text_printf(&raiser->refusals, "\n  node \"%s\": %s", op_label(op),
                    rn_status_message(status));
    }
    entry->value = raiser;
    rn_status_free(status);
}

static bool is_raised(const Raiser *raiser, const Op *op) {
    return !op_def(op) || op_code(op) == OP_CONST || op_code(op) == OP_YIELD ||
           (!raiser->joins_complex && is_complex_pair(op));
}

static void raise_block(Raiser *raiser, Block *block) {
    for (Op *op = block->first; op;) {
        if (is_raised(raiser, op)) {
            for (int i = 0; i < op->region_count; i++) {
                raise_block(raiser, op_body(op, i));
            }
            op = op->next;
            continue;
        }
        Op *previous = op->previous;
        raiser->op = op;
        Status status = status_protect(raise_op, raiser);
        if (status) {
            note_refusal(raiser, op, status);
            op = op->next;
        } else {
            op = previous ? previous->next : block->first;
        }
    }
}

// ---- Before and after ----

static bool has_effect(const Op *op) {
    for (int i = 0; i < op->region_count; i++) {
        FOR_EACH_OP (inner, op_body(op, i)) {
            if (has_effect(inner)) {
                return true;
            }
        }
    }
    return (op_def(op) && op_def(op)->flags & (OP_WRITES_STATE | OP_CHECKS)) ||
           op_attr(op, LITE_CHECK) || op_is_named(op, "tfl.assign_variable");
}

void remove_unused(Block *block) {
    FOR_EACH_OP_REVERSED (op, block) {
        bool used = op == block->last || op_is_used(op) || has_effect(op);
        for (int i = 1; op_code(op) == OP_ASSERT && i < op->operand_count; i++) {
            op_set_operand(op, i, op_operand(op, 0));
        }
        for (int i = 0; used && i < op->region_count; i++) {
            remove_unused(op_body(op, i));
        }
        if (!used) {
            op_erase(op);
        }
    }
}

// Each output of a subgraph needs a tensor that one of its operators writes, except for what a
// loop's body hands on unchanged.
static Status separate_outputs(Op *op, void *context) {
    (void)context;
    if (op != op->block->last) {
        return OK;
    }
    const Op *parent = op_parent(op);
    bool is_loop_body = op_is_named(parent, "tfl.while") && op->block == op_body(parent, 1);
    Builder b = builder_before(op);
    for (int i = 0; i < op->operand_count; i++) {
        Value *value = op_operand(op, i);
        bool is_own = value_block(value) == op->block &&
                      (value->op ? !value_constant(value) : is_loop_body && value->index == i);
        for (int j = 0; j < i; j++) {
            is_own = is_own && op_operand(op, j) != value;
        }
        if (!is_own) {
            op_set_operand(op, i, lite_copy(&b, value));
        }
    }
    return OK;
}

Status tflite_raise(Op *function) {
    Arena *arena = function->module->arena;
    Block *body = op_body(function, 0);
    Raiser raiser = {.refusals = {arena}, .refused = {arena}};
    remove_unused(body);
    raise_block(&raiser, body);
    if (!raiser.refusal_count) {
        remove_unused(body);
        raiser.joins_complex = true;
        TRY(op_walk(function, separate_outputs, NULL));
        raise_block(&raiser, body);
        remove_unused(body);
        keep_spectra_float(body);
    }
    int count = raiser.refusal_count;
    if (count > MOST_LISTED) {
        text_printf(&raiser.refusals, "\n  and %d more", count - MOST_LISTED);
    }
    REQUIRE(count == 0, RN_UNSUPPORTED,
            "LiteRT's builtins cannot express %d node%s; --feed and --fetch can cut the model "
            "short of %s:%s",
            count, count > 1 ? "s" : "", count > 1 ? "them" : "it", text_string(&raiser.refusals));
    return OK;
}

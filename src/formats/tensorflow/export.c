// From tidied tf.* ops to the nodes of a GraphDef.
#include "formats/tensorflow/export.h"

#include "formats/tensorflow/export_attrs.h"
#include "formats/tensorflow/export_state.h"
#include "formats/tensorflow/model.pb-c.h"
#include "formats/tensorflow/op_traits.h"
#include "proto/tensor.h"

#include <ctype.h>

enum { GRAPH_NODE = 1, GRAPH_VERSIONS = 4, VERSION_PRODUCER = 1 };
enum { NODE_NAME = 1, NODE_OP, NODE_INPUT };
// The oldest GraphDef version in which a placeholder's empty shape means a scalar. Later ones
// forbid some of the ops that old models hold.
enum { PRODUCER = 22, MOST_LISTED = 50 };

typedef struct Exporter {
    Arena *arena;
    Text out, refusals;
    int refusal_count;
    Table idle;         // ops that are left out
    Table names;        // of nodes
    const char *effect; // the last node with an effect, which the next must follow; may be NULL
} Exporter;

// The function's body, a branch, or both regions of a loop.
typedef struct Scope {
    struct Scope *outer;
    Table tensors;     // from values to names
    const char *pivot; // a node that runs just when the scope does
    // How a tensor from outside comes in: by an Enter to this frame, or else by a Switch.
    const char *frame, *predicate;
    int port; // of that Switch
} Scope;

typedef struct Inputs {
    const char *const *at;
    size_t count;
} Inputs;
#define INPUTS(...)                                                                                \
    ((Inputs){(const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})

// ---- Nodes ----

// A legal name that no node has yet.
static const char *claim_name(Exporter *e, const char *wanted) {
    char *name = arena_printf(e->arena, "%s%s", isalnum((unsigned char)*wanted) ? "" : "n", wanted);
    for (char *c = name; *c; c++) {
        *c = isalnum((unsigned char)*c) || strchr("_./-", *c) ? *c : '_';
    }
    const char *unique = name;
    for (size_t number = e->names.entries.count; table_get(&e->names, string_from(unique));
         number++) {
        unique = arena_printf(e->arena, "%s_%zu", name, number);
    }
    table_set(&e->names, string_from(unique), e);
    return unique;
}

static const char *output_of(Exporter *e, const char *node, int index) {
    return index ? arena_printf(e->arena, "%s:%d", node, index) : node;
}

static const char *after(Exporter *e, const char *node) {
    return node ? arena_printf(e->arena, "^%s", node) : NULL;
}

// NULL inputs are left out, and so are attributes of ours, which have a dot.
static const char *add_node(Exporter *e, const char *name, const char *op, Inputs inputs,
                            AttrList attrs) {
    size_t opened = wire_open(&e->out, GRAPH_NODE);
    wire_put_bytes(&e->out, NODE_NAME, string_from(name));
    wire_put_bytes(&e->out, NODE_OP, string_from(op));
    for (size_t i = 0; i < inputs.count; i++) {
        if (inputs.at[i]) {
            wire_put_bytes(&e->out, NODE_INPUT, string_from(inputs.at[i]));
        }
    }
    for (size_t i = 0; i < attrs.count; i++) {
        if (!strchr(attrs.at[i].name, '.')) {
            attr_encode(&e->out, attrs.at[i].name, attrs.at[i].value);
        }
    }
    wire_close(&e->out, opened);
    return name;
}

// A node of our own, whose one attribute is its type.
static const char *add_typed(Exporter *e, const char *op, DType dtype, Inputs inputs) {
    return add_node(e, claim_name(e, op), op, inputs, ATTRS({"T", attr_dtype(e->arena, dtype)}));
}

static const char *add_enter(Exporter *e, const Scope *loop, DType dtype, Inputs inputs,
                             bool is_constant) {
    // One trip at a time keeps effects in order.
    return add_node(e, claim_name(e, "Enter"), "Enter", inputs,
                    ATTRS({"T", attr_dtype(e->arena, dtype)},
                          {"frame_name", attr_text(e->arena, loop->frame)},
                          {"is_constant", attr_bool(is_constant)},
                          {"parallel_iterations", attr_int(e->arena, 1)}));
}

static const char *add_merge(Exporter *e, DType dtype, Inputs inputs) {
    return add_node(e, claim_name(e, "Merge"), "Merge", inputs,
                    ATTRS({"T", attr_dtype(e->arena, dtype)},
                          {"N", attr_int(e->arena, (int64_t)inputs.count)}));
}

static const char *add_constant(Exporter *e, const Scope *scope, const char *name,
                                Constant *constant) {
    return add_node(e, claim_name(e, name), "Const", INPUTS(after(e, scope->pivot)),
                    ATTRS({"dtype", attr_dtype(e->arena, constant->type->dtype)},
                          {"value", attr_constant(e->arena, constant)}));
}

static const char *add_int(Exporter *e, const Scope *scope, int32_t number) {
    return add_constant(
        e, scope, "Const",
        constant_copy(e->arena, type_tensor(e->arena, DT_I32, SCALAR_SHAPE), &number));
}

// ---- Scopes ----

static void define(Scope *scope, const Value *value, const char *tensor) {
    table_set(&scope->tensors, KEY_OF(value), tensor);
}

static const char *tensor_of(Exporter *e, Scope *scope, const Value *value) {
    const char *tensor = table_get(&scope->tensors, KEY_OF(value));
    if (tensor || !scope->outer) {
        return tensor;
    }
    tensor = tensor_of(e, scope->outer, value);
    if (scope->frame) {
        tensor = add_enter(e, scope, value_dtype(value),
                           INPUTS(tensor, after(e, scope->outer->pivot)), true);
    } else {
        tensor = output_of(
            e, add_typed(e, "Switch", value_dtype(value), INPUTS(tensor, scope->predicate)),
            scope->port);
    }
    define(scope, value, tensor);
    return tensor;
}

static void export_block(Exporter *e, Scope *scope, const Block *block);

// A value that the scope gives up, once its effects are done.
static const char *leave(Exporter *e, Scope *scope, const Value *value) {
    return add_typed(
        e, "Identity", value_dtype(value),
        INPUTS(tensor_of(e, scope, value), after(e, scope->pivot), after(e, e->effect)));
}

static const char *truth_of(Exporter *e, Scope *scope, const Value *value) {
    const char *copy = leave(e, scope, value);
    if (value_dtype(value) == DT_BOOL && value_rank(value) == 0) {
        return copy;
    }
    return add_typed(e, "ToBool", value_dtype(value), INPUTS(copy));
}

// ---- Control flow ----

static const char **export_region(Exporter *e, Scope *scope, const Op *op, int region) {
    const Block *block = op_body(op, region);
    const char **results = NEW_ARRAY(e->arena, const char *, op->result_count);
    export_block(e, scope, block);
    for (int i = 0; i < op->result_count; i++) {
        results[i] = leave(e, scope, op_operand(block->last, i));
    }
    return results;
}

// The results of the op's regions from `first` on, as a branch between that one and the rest.
static const char **export_branches(Exporter *e, Scope *scope, const Op *op, int first) {
    if (first + 1 == op->region_count) {
        return export_region(e, scope, op, first);
    }
    int count = op->result_count;
    const char **results = NEW_ARRAY(e->arena, const char *, count);
    const Op *yield = op_body(op, first)->last;
    const char *predicate =
        op_code(op) == OP_TF_IF_REGION
            ? truth_of(e, scope, op_operand(op, 0))
            : add_typed(e, "Equal", DT_I32,
                        INPUTS(leave(e, scope, op_operand(op, 0)), add_int(e, scope, first)));
    const char *fork = add_typed(e, "Switch", DT_BOOL, INPUTS(predicate, predicate));
    const char *before = e->effect;
    const char **sides[2];
    const char *pivots[2];
    const char *effects[2];
    for (int port = 0; port < 2; port++) {
        Scope inner = {scope,
                       {e->arena},
                       add_typed(e, "Identity", DT_BOOL, INPUTS(output_of(e, fork, port))),
                       .predicate = predicate,
                       .port = port};
        e->effect = NULL;
        sides[port] =
            port ? export_region(e, &inner, op, first) : export_branches(e, &inner, op, first + 1);
        pivots[port] = inner.pivot;
        effects[port] = e->effect;
    }
    for (int i = 0; i < count; i++) {
        results[i] =
            add_merge(e, value_dtype(op_operand(yield, i)), INPUTS(sides[0][i], sides[1][i]));
    }
    e->effect = before;
    if (effects[0] || effects[1]) { // unused, these nodes would pass for outputs
        const char *ends[2];
        for (int port = 0; port < 2; port++) {
            ends[port] =
                add_typed(e, "Identity", DT_BOOL, INPUTS(pivots[port], after(e, effects[port])));
        }
        e->effect = add_merge(e, DT_BOOL, (Inputs){ends, 2});
    }
    return results;
}

// Beside the op's values the loop carries a number, which serves as pivot and orders effects.
static void export_loop(Exporter *e, Scope *scope, const Op *op) {
    int count = op->operand_count;
    const char *before = e->effect;
    Scope inner = {scope, {e->arena}, .frame = claim_name(e, op_label(op))};
    struct Carried {
        DType dtype;
        const char *next, *merge, *exit;
    } *carried = NEW_ARRAY(e->arena, struct Carried, count + 1);
    const Block *test = op_body(op, 0);
    const Block *body = op_body(op, 1);
    for (int i = 0; i <= count; i++) {
        struct Carried *c = &carried[i];
        c->dtype = i < count ? value_dtype(op_operand(op, i)) : DT_I32;
        const char *first =
            i < count ? tensor_of(e, scope, op_operand(op, i)) : add_int(e, scope, 0);
        const char *enter = add_enter(
            e, &inner, c->dtype, INPUTS(first, after(e, scope->pivot), after(e, before)), false);
        c->next = claim_name(e, "NextIteration");
        c->merge = add_merge(e, c->dtype, INPUTS(enter, c->next));
        if (i < count) {
            define(&inner, test->arguments.at[i], c->merge);
        }
    }
    inner.pivot = carried[count].merge;
    e->effect = NULL;
    export_block(e, &inner, test);
    const char *truth = truth_of(e, &inner, op_operand(test->last, 0));
    const char *goes_on =
        add_node(e, claim_name(e, "LoopCond"), "LoopCond", INPUTS(truth), NO_ATTRS);
    for (int i = 0; i <= count; i++) {
        struct Carried *c = &carried[i];
        const char *fork = add_typed(e, "Switch", c->dtype, INPUTS(c->merge, goes_on));
        c->exit = add_typed(e, "Exit", c->dtype, INPUTS(fork));
        inner.pivot = add_typed(e, "Identity", c->dtype, INPUTS(output_of(e, fork, 1)));
        if (i < count) {
            define(&inner, body->arguments.at[i], inner.pivot);
            define(scope, op_result(op, i), c->exit);
        }
    }
    export_block(e, &inner, body);
    for (int i = 0; i <= count; i++) {
        const char *value =
            i < count ? tensor_of(e, &inner, op_operand(body->last, i)) : inner.pivot;
        add_node(e, carried[i].next, "NextIteration",
                 INPUTS(value, after(e, inner.pivot), after(e, e->effect)),
                 ATTRS({"T", attr_dtype(e->arena, carried[i].dtype)}));
    }
    e->effect = e->effect ? carried[count].exit : before;
}

// ---- Ops ----

static bool is_tensorflow(const Op *op) {
    return strncmp(op->name->text, "tf.", strlen("tf.")) == 0;
}

// Why a frozen graph cannot hold the op; else NULL.
static const char *objection(const Op *op) {
    if (!is_tensorflow(op) && op_code(op) != OP_CONST) {
        return "is no op of TensorFlow";
    }
    if (op_attr(op, "shared_name") && !op->operand_count && !find_table_filler(op)) {
        return op_code(op) == OP_TF_VAR_HANDLE ? "is a variable that a signature writes"
                                               : "is a table that constants alone do not fill";
    }
    for (int i = 0; i < op->result_count; i++) {
        if (value_dtype(&op->results[i]) == DT_NONE) {
            return "has a result of unknown type";
        }
    }
    for (size_t i = 0; !op->region_count && i < op->attrs.count; i++) {
        if (!strchr(op->attrs.at[i].name, '.') && !attr_is_encodable(op->attrs.at[i].value)) {
            return "has an attribute that cannot be written";
        }
    }
    if (op_attr(op, UNPLACED_OUTPUT)) {
        return "is unknown, and the graph does not give the order of its outputs";
    }
    bool is_typed_here = op->region_count || op_code(op) == OP_TF_IDENTITY ||
                         op_code(op) == OP_TF_CONST || op_code(op) == OP_CONST;
    if (!is_typed_here && !op_traits_find(op->name->text + strlen("tf.")) && !op_attr(op, "T")) {
        return "lacks its type attributes, as MLIR text does";
    }
    return NULL;
}

static Status note_objection(Op *op, void *context) {
    Exporter *e = context;
    const char *reason =
        op == op->block->last || table_get(&e->idle, KEY_OF(op)) ? NULL : objection(op);
    if (reason && e->refusal_count++ < MOST_LISTED) {
        text_printf(&e->refusals, "\n  node \"%s\": %s %s", op_label(op), op->name->text, reason);
    }
    return OK;
}

// TensorFlow passes over the filling of a table that is full, so the graph needs no initializer.
static void fill_table(Exporter *e, Scope *scope, const char *table, const Op *filler) {
    const char *columns[2];
    for (int i = 0; i < 2; i++) {
        const Op *column = op_operand(filler, i + 1)->op;
        columns[i] = add_constant(e, scope, op_label(column),
                                  op_require_attr(column, "value", ATTR_CONSTANT)->constant);
    }
    e->effect = add_node(e, claim_name(e, op_label(filler)), filler->name->text + strlen("tf."),
                         INPUTS(table, columns[0], columns[1]), filler->attrs);
}

static void export_node(Exporter *e, Scope *scope, const Op *op) {
    const char *kind = op->name->text + strlen("tf.");
    const OpTraits *traits = op_traits_find(kind);
    bool has_effect = traits && traits->flags & TRAIT_STATEFUL;
    const char **inputs = NEW_ARRAY(e->arena, const char *, op->operand_count + 2);
    for (int i = 0; i < op->operand_count; i++) {
        inputs[i] = tensor_of(e, scope, op_operand(op, i));
    }
    inputs[op->operand_count] = after(e, scope->pivot);
    inputs[op->operand_count + 1] = has_effect ? after(e, e->effect) : NULL;
    const char *node = add_node(e, claim_name(e, op_label(op)), kind,
                                (Inputs){inputs, op->operand_count + 2}, op->attrs);
    for (int i = 0; i < op->result_count; i++) {
        define(scope, &op->results[i], output_of(e, node, i));
    }
    e->effect = has_effect ? node : e->effect;
    const Op *filler = find_table_filler(op);
    if (filler) {
        fill_table(e, scope, node, filler);
    }
}

static void export_block(Exporter *e, Scope *scope, const Block *block) {
    for (const Op *op = block->first; op != block->last; op = op->next) {
        if (table_get(&e->idle, KEY_OF(op))) {
            continue;
        }
        if (op_code(op) == OP_TF_WHILE_REGION) {
            export_loop(e, scope, op);
        } else if (op->region_count) {
            const char **results = export_branches(e, scope, op, 0);
            for (int i = 0; i < op->result_count; i++) {
                define(scope, &op->results[i], results[i]);
            }
        } else if (op_code(op) == OP_TF_CONST || op_code(op) == OP_CONST) {
            Constant *constant = op_require_attr(op, "value", ATTR_CONSTANT)->constant;
            define(scope, op_result(op, 0), add_constant(e, scope, op_label(op), constant));
        } else if (op_code(op) == OP_TF_IDENTITY) {
            define(scope, op_result(op, 0), tensor_of(e, scope, op_operand(op, 0)));
        } else {
            export_node(e, scope, op);
        }
    }
}

// The node for each of a signature's names, which may be those of tensors: "x:0" is node "x".
static const char **claim_ports(Exporter *e, const Op *function, const char *attr) {
    const Attr *names = op_require_attr(function, attr, ATTR_ARRAY);
    const char **nodes = NEW_ARRAY(e->arena, const char *, names->array.count);
    for (size_t i = 0; i < names->array.count; i++) {
        String name = names->array.at[i]->string;
        name.size -= name.size > 2 && strcmp(name.data + name.size - 2, ":0") == 0 ? 2 : 0;
        nodes[i] = claim_name(e, arena_copy(e->arena, name.data, name.size));
    }
    return nodes;
}

static void export_function(Exporter *e, const Op *function) {
    const Block *body = op_body(function, 0);
    const char **inputs = claim_ports(e, function, ENTRY_INPUTS);
    const char **outputs = claim_ports(e, function, ENTRY_OUTPUTS);
    Scope scope = {.tensors = {e->arena}};
    for (size_t i = 0; i < body->arguments.count; i++) {
        const Value *input = body->arguments.at[i];
        define(&scope, input,
               add_node(e, inputs[i], "Placeholder", (Inputs){0},
                        ATTRS({"dtype", attr_dtype(e->arena, value_dtype(input))},
                              {"shape", attr_shape(e->arena, *value_shape(input))})));
    }
    export_block(e, &scope, body);
    for (int i = 0; i < body->last->operand_count; i++) {
        const Value *output = op_operand(body->last, i);
        add_node(e, outputs[i], "Identity",
                 INPUTS(tensor_of(e, &scope, output), after(e, e->effect)),
                 ATTRS({"T", attr_dtype(e->arena, value_dtype(output))}));
    }
    size_t versions = wire_open(&e->out, GRAPH_VERSIONS);
    wire_put_number(&e->out, VERSION_PRODUCER, WIRE_VARINT, PRODUCER);
    wire_close(&e->out, versions);
}

Status graph_def_write(Arena *arena, const Op *function, bool as_text, String *bytes) {
    Exporter e = {arena, {arena}, {arena}, .idle = {arena}, .names = {arena}};
    find_idle_variables(function, &e.idle);
    TRY(op_walk((Op *)function, note_objection, &e));
    REQUIRE(
        !e.refusal_count, RN_UNSUPPORTED,
        "a frozen graph cannot hold %d of the nodes; convert to .mlir, or cut the model short of "
        "them with --feed and --fetch:%s",
        e.refusal_count, text_string(&e.refusals));
    export_function(&e, function);
    REQUIRE(e.out.size <= INT32_MAX, RN_EXHAUSTED, "the graph would pass the limit of 2 GiB");
    *bytes = (String){e.out.data, e.out.size};
    if (as_text) {
        Text text = {arena};
        TRY(message_to_text(&text, &tf__graph_def__descriptor, *bytes));
        *bytes = (String){text.data, text.size};
    }
    return OK;
}

// `runnel inspect --dot`: the graph for Graphviz. Constants and the arithmetic on sizes are left
// out, since they would be most of a large model's picture.
#include "cli/inspect/report.h"
#include "ops/build.h"

#include <stdio.h>
#include <unistr.h>

enum { LONGEST_NAME = 44 };

typedef struct Drawing {
    const Survey *survey;
    Table nodes; // from each drawn value to its node's number
    intptr_t count;
} Drawing;

// Inside a quoted string. A long name keeps its end, which tells the most.
static void put_name(const char *name) {
    size_t size = strlen(name);
    if (size > LONGEST_NAME) {
        fputs("...", stdout);
    }
    const uint8_t *end = (const uint8_t *)name + size;
    for (const uint8_t *at = size > LONGEST_NAME ? end - LONGEST_NAME : end - size; at < end;) {
        ucs4_t c = 0;
        at += u8_mbtouc(&c, at, end - at);
        if (c >= ' ' && c <= '~' && !strchr("\"\\&", (int)c)) {
            putchar((int)c);
        } else {
            printf(c == '\\' ? "\\\\" : "&#%u;", c < ' ' ? ' ' : c);
        }
    }
}

static void open_node(Drawing *d, const char *title) {
    printf("n%ld [label=\"", (long)++d->count);
    put_name(title);
}

static void put_type(const Value *value) {
    if (value->type->kind == TYPE_TENSOR && value_rank(value) != RANK_UNKNOWN) {
        printf("\\n%s", describe_type(value->type).text);
    }
}

static void draw_edge(Drawing *d, const Value *from, intptr_t to) {
    intptr_t number = (intptr_t)table_get(&d->nodes, KEY_OF(from));
    if (number) {
        printf("n%ld -> n%ld\n", (long)number, (long)to);
    }
}

static bool is_hidden(const Drawing *d, const Op *op) {
    if (op->region_count > 0) {
        return false;
    }
    bool any_drawn = false;
    for (int i = 0; i < op->operand_count; i++) {
        any_drawn = any_drawn || table_get(&d->nodes, KEY_OF(op->operands[i].value));
    }
    bool is_source = op_def(op) ? op_def(op)->flags & OP_READS_STATE : !op_attr(op, "value");
    return op_code(op) == OP_DIM || !(any_drawn || (is_source && op->operand_count == 0));
}

static const char *colour_of(const Drawing *d, const Op *op) {
    for (size_t i = 0; i < d->survey->unsupported.count; i++) {
        if (strcmp(d->survey->unsupported.at[i].name, short_op_name(op)) == 0) {
            return "#f4a6a6";
        }
    }
    bool is_heavy = op_code(op) != OP_MAP && op_cost(op) > 0;
    return is_heavy ? "#bcd7f0" : op_code(op) == OP_MAP ? "#fdeec4" : "#eeeeee";
}

static void draw_block(Drawing *d, const Block *block, intptr_t owner);

static void draw_op(Drawing *d, const Op *op) {
    ScalarOp scalar = op_code(op) == OP_MAP ? op_scalar(op) : SCALAR_NONE;
    open_node(d, scalar ? scalar_name(scalar) : short_op_name(op));
    if (op->location.name) {
        fputs("\\n", stdout);
        put_name(op->location.name);
    }
    if (op->result_count == 1) {
        put_type(op->results);
    }
    printf("\" fillcolor=\"%s\"]\n", colour_of(d, op));
    intptr_t number = d->count;
    for (int i = 0; i < op->operand_count; i++) {
        draw_edge(d, op_operand(op, i), number);
    }
    for (int i = 0; i < op->region_count; i++) {
        printf("subgraph cluster_%ld_%d { label=\"\" style=dashed\n", (long)number, i);
        for (const Block *block = op->regions[i].first; block; block = block->next) {
            draw_block(d, block, number);
        }
        puts("}");
    }
    for (const Value *result = op->results; result < op->results + op->result_count; result++) {
        table_set(&d->nodes, KEY_OF(result), (void *)number);
    }
}

// `owner` is the node that gives the block its arguments, or 0 if they are drawn already.
static void draw_block(Drawing *d, const Block *block, intptr_t owner) {
    for (size_t i = 0; owner && i < block->arguments.count; i++) {
        table_set(&d->nodes, KEY_OF(block->arguments.at[i]), (void *)owner);
    }
    for (const Op *op = block->first; op != block->last; op = op->next) {
        if (!is_hidden(d, op)) {
            draw_op(d, op);
        }
    }
}

static void draw_port(Drawing *d, const char *name, const Value *value) {
    open_node(d, name);
    put_type(value);
    puts("\" shape=ellipse fillcolor=\"#c9e8c5\"]");
}

static void draw_signature(Drawing *d, const Op *function) {
    const rn_signature *signature = d->survey->signature;
    const Block *body = op_body(function, 0);
    printf("subgraph cluster_%ld { color=gray label=\"", (long)++d->count);
    put_name(signature->key);
    puts("\"");
    for (size_t i = 0; i < signature->input_count; i++) {
        const Value *argument = body->arguments.at[signature->argument_of[i]];
        draw_port(d, signature->inputs[i].name, argument);
        table_set(&d->nodes, KEY_OF(argument), (void *)d->count);
    }
    draw_block(d, body, 0);
    for (size_t i = 0; i < signature->output_count; i++) {
        const Value *result = op_operand(body->last, signature->result_of[i]);
        draw_port(d, signature->outputs[i].name, result);
        draw_edge(d, result, d->count);
    }
    puts("}");
}

void report_dot(const rn_model *model, const Survey *surveys, bool with_plan) {
    puts("digraph model {\ngraph [fontname=Helvetica ranksep=0.25 nodesep=0.25]\n"
         "node [shape=box style=\"filled,rounded\" fontname=Helvetica fontsize=10]\n"
         "edge [arrowsize=0.6]");
    Drawing d = {.nodes = {.arena = model->arena}};
    for (d.survey = surveys; d.survey < surveys + model->signature_count; d.survey++) {
        const Op *function = with_plan && d.survey->fused ? d.survey->fused : d.survey->simplified;
        function = function ? function : d.survey->signature->source;
        if (!op_attr(function, ENTRY_FAULT)) {
            draw_signature(&d, function);
        }
    }
    puts("}");
}

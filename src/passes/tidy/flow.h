// The structure of a tf_executor.graph: the conditionals and loops that its Switch, Merge, Enter
// and Exit nodes imply. flow.c finds it, and functionalize.c builds it as regions.
#pragma once

#include "passes/tidy/tidy.h"

typedef struct Construct Construct;
typedef struct Item Item;
typedef ARRAY(Item *) Items;

// One side of a construct. No construct means the graph itself.
typedef struct Scope {
    Construct *construct;
    int side;
} Scope;

// A node, or a whole construct as the scope around it sees it.
struct Item {
    Op *op;
    Construct *construct; // that the item is, or that its node opens or closes
    Scope scope;          // where it runs
    Items needs;          // what must run first, in the same scope
    ARRAY(Value *) inputs;
    const Value *origin; // the value that its node only passes on, if any
    Item *sink;          // of a NextIteration.Source
    bool is_reached, is_open;
    size_t stamp, cursor;    // for flow_order()
    bool is_late, is_copied; // for flow_separate()
};

typedef enum ConstructKind {
    CONSTRUCT_BRANCHES,
    CONSTRUCT_FRAME, // a loop: its condition, and what depends on invariants alone
    CONSTRUCT_BODY,  // within a frame, what lies behind the loop's switches
} ConstructKind;

struct Construct {
    ConstructKind kind;
    Construct *same; // branches that share a node are one: the next on the way to their leader
    Item item;
    int depth, side_count;
    Items *members; // for each side
    Item *chooser;  // a Switch, or the frame's LoopCond
    Items enters, merges, exits;
    Construct *body;
    bool has_merged, is_examined; // for flow_separate()
};

typedef struct Flow {
    Arena *arena;
    Block *block;
    Items members; // of the outermost scope
    size_t stamp;
    int *examined; // how many conditionals flow_separate() has looked into
} Flow;

// Finds the structure of what the graph's fetch reaches. Each node's `mark` becomes its Item.
MUST_CHECK Status flow_analyse(Arena *arena, Op *graph, Flow *flow);
// Splits one conditional that needs its own result, if there is one, by changing the graph. `order`
// has the placed nodes, inputs first.
MUST_CHECK Status flow_separate(Flow *flow, Items order, bool *changed);
// The construct that stands for all those that are one with this.
Construct *flow_leader(Construct *construct);
// The roots and all that they need, each after its needs.
MUST_CHECK Status flow_order(Flow *flow, Items roots, Items *order);
// The node that gives a value; NULL for a value from outside the graph.
Item *flow_producer(const Flow *flow, const Value *value);
// The scope in which a value is alive.
Scope flow_scope_of(const Flow *flow, const Value *value);
// The input of a Merge that a NextIteration gives; -1 where it is not a loop's.
int merge_back_edge(const Op *merge);

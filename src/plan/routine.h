// Routines: blocks of core ops made ready to run, for any sizes. A routine is a list of stages, cut
// wherever a shape depends on data. It is immutable, and belongs to the model.
#pragma once

#include "ops/weights.h"

// A value, by its number within the routine.
typedef struct Slot {
    const Type *type;
    bool is_constant;
    const void *data; // of a constant, unless all its readers packed it
    const Size *facts;
    int producer;    // a node; -1 for inputs and constants
    int last_reader; // a node; the node count for the routine's results; -1 for none
    bool gives_size; // some shape depends on its elements
    int local;       // its number within the stage that produces it
    int held;        // its number among the values that pass between stages; else -1
} Slot;

typedef struct Routine Routine;

typedef struct Node {
    const Op *op;
    const OpDef *def;
    const void *prepared;
    // Slots. A control op's own operands are followed by what each region captures, in turn.
    int *operands;
    int operand_count;
    int first_result;
    int *locals; // the operands' numbers within the stage
    Routine **regions;
    bool at_bind; // part of the shape program: it runs when its stage is bound
} Node;

typedef enum StageKind {
    STAGE_BOUND,   // its shapes follow from those of its inputs, and from inputs that give sizes
    STAGE_DYNAMIC, // one op that sizes its own results
    STAGE_CONTROL, // one case, while or scan
} StageKind;

typedef ARRAY(int) SlotList;

typedef struct PlanStage {
    StageKind kind;
    int first, end; // nodes
    // For a bound stage. Local numbers count the inputs, the constants, then the nodes' results.
    SlotList inputs, constants, outputs;
    int local_count;
    SlotList released; // held values that no later stage reads
    bool has_twin;     // it and the next stage are scans that may run side by side
} PlanStage;

struct Routine {
    int number; // within the model
    ARRAY(Slot) slots;
    ARRAY(Node) nodes;
    ARRAY(PlanStage) stages;
    int argument_count;
    ARRAY(Value *) captures; // from around the block
    SlotList inputs;         // the arguments, then the captures
    SlotList results;
    int held_count;
    unsigned effects;
};

// What the routines of one model share.
typedef struct Planner {
    Arena *arena;
    const Machine *machine;
    bool plain; // use `eval` alone
    Weights *weights;
    int routine_count;
} Planner;

// Packs the weights, and reads every constant that running needs. Faults unwind.
Routine *routine_create(Planner *planner, Block *block);
// Cuts the nodes into stages; a part of routine_create().
void routine_cut_stages(Arena *arena, Routine *routine);
// Fills the lists of another stage over the nodes, and renumbers their locals to suit it.
void routine_list_stage(Arena *arena, Routine *routine, PlanStage *stage);

// Adds the node's name to a fault.
MUST_CHECK Status node_fault(Status status, const Op *op);

// The IR: SSA with regions, in MLIR's data model. A module's arena owns all of it, and one thread
// edits it at a time. The order of ops in a block is the order of their effects. A region may use
// values from around it, except the body of a function.
#pragma once

#include "base/table.h"
#include "ir/attr.h"
#include "ir/opcode.h"

typedef struct Module Module;
typedef struct Op Op;
typedef struct Block Block;
typedef struct Value Value;

// Interned: one for each name in a module.
typedef struct OpName {
    const char *text;
    OpCode code;
    // Looked up once by the layers above.
    const struct OpDef *def;
    const struct Lowering *lowering;
} OpName;

typedef struct Location {
    const char *name; // the source node's, for errors and profiles; may be NULL
    const char *text; // what stood inside MLIR's loc(...), if that was more than a name
} Location;

typedef struct Use {
    Value *value;
    Op *op;
    struct Use *next, **link;
} Use;

enum { MAX_FACTS = 32 };

struct Value {
    const Type *type;
    Op *op;       // NULL for a block's argument
    Block *block; // for a block's argument
    int index;
    Use *uses;
    // What is known of each element of an integer tensor of at most MAX_FACTS; may be NULL.
    const Size *facts;
    void *mark; // any walk may use it, after setting it
};

typedef struct Region {
    Op *op;
    Block *first, *last;
} Region;

struct Block {
    Region *region;
    Block *next;
    Op *first, *last;
    ARRAY(Value *) arguments;
};

struct Op {
    OpName *name;
    Module *module;
    Block *block; // NULL when detached or erased
    Op *previous, *next;
    Location location;
    AttrList attrs;
    int operand_count, result_count, region_count, successor_count;
    Use *operands;
    Value *results;
    Region *regions;
    Block **successors;
    void *mark; // any walk may use it, after setting it
};

struct Module {
    Arena *arena;
    Op *root; // builtin.module
    Symbols *symbols;
    Table names;
    OpName *coded[OP_CODE_COUNT];
    Table functions; // module_find()'s index
    Table folds;     // the constant folder's memory
};

// Regions nest no deeper, so walks may recurse. Readers and the inliner enforce it.
enum { MAX_NESTING = 100 };

// A list of values that owns nothing.
typedef struct Values {
    Value *const *at;
    size_t count;
} Values;
#define VALUES(...) ((Values){(Value *[]){__VA_ARGS__}, COUNT_OF(((Value *[]){__VA_ARGS__}))})
#define VALUES_OF(array) ((Values){(array).at, (array).count})
#define NO_VALUES ((Values){0})
typedef ARRAY(Value *) ValueList;

// ---- Modules ----

Module *module_create(Arena *arena);
OpName *module_name(Module *module, String text);
Block *module_body(const Module *module);
// The op in the module's body with this `sym_name`, or NULL.
Op *module_find(Module *module, String name);

// ---- Making and changing ops ----

typedef struct OpSpec {
    OpName *name;
    Location location;
    Values operands; // a NULL operand is set later, with op_set_operand()
    const Type *const *result_types;
    int result_count;
    AttrList attrs; // the list is copied
    int region_count;
} OpSpec;

// Detached, with empty regions. Nothing is inferred or checked: for that, see ops/build.h.
Op *op_create(Module *module, const OpSpec *spec);
// Places or moves the op before `before`, or at the block's end if that is NULL.
void op_insert(Op *op, Block *block, Op *before);
// Unlinks the op and all inside it. The caller sees to any uses of its results.
void op_erase(Op *op);
// Redirects the uses of each result, then erases the op.
void op_replace(Op *op, Values values);
void op_set_operand(Op *op, int index, Value *value);
void op_set_operands(Op *op, Values values);
// A NULL value removes the attribute.
void op_set_attr(Op *op, const char *name, const Attr *value);
void value_replace(Value *old, Value *replacement);

Block *region_add_block(Region *region);
// Moves all blocks of `from` to the end of `to`.
void region_take(Region *to, Region *from);
Value *block_add_argument(Block *block, const Type *type);

// From old values to new ones. Start with {.arena = scratch}.
typedef Table ValueMap;
void value_map_set(ValueMap *map, const Value *from, Value *to);
// A value without an entry maps to itself.
Value *value_map_get(const ValueMap *map, Value *from);
// A detached deep copy whose operands go through `map`, which gains the copy's values.
Op *op_clone(const Op *op, ValueMap *map);

// ---- Reading ops. These unwind where a model's op lacks what is asked for. ----

static inline OpCode op_code(const Op *op) {
    return op->name->code;
}

Value *op_operand(const Op *op, int index);
Value *op_result(const Op *op, int index);
// The operands from `first` on, or all results, listed in the module's arena.
Values op_operands(const Op *op, int first);
Values op_results(const Op *op);
// The first block of a region.
Block *op_body(const Op *op, int region);
// The op around this one; NULL at the root.
Op *op_parent(const Op *op);
bool op_is_inside(const Op *op, const Op *ancestor);
// The source node's name, or else the op's.
const char *op_label(const Op *op);

// NULL where absent.
const Attr *op_attr(const Op *op, const char *name);
// Must be present, and of this kind.
const Attr *op_require_attr(const Op *op, const char *name, AttrKind kind);
// Each gives `fallback` where the attribute is absent.
int64_t op_int(const Op *op, const char *name, int64_t fallback);
double op_float(const Op *op, const char *name, double fallback);
bool op_bool(const Op *op, const char *name, bool fallback);
String op_string(const Op *op, const char *name, const char *fallback);
DType op_dtype(const Op *op, const char *name, DType fallback);
// The index of a string attribute among `choices`, which end with NULL.
int op_choice(const Op *op, const char *name, const char *const *choices, int fallback);

typedef struct Ints {
    int count;
    int64_t at[2 * MAX_RANK];
} Ints;
#define INTS(...) ((Ints){(int)COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
// A short list of integers, from an array or a constant; empty where absent.
Ints op_ints(const Op *op, const char *name);

// ---- Reading values ----

static inline DType value_dtype(const Value *value) {
    return value->type->dtype;
}

static inline const Shape *value_shape(const Value *value) {
    return &value->type->shape;
}

static inline int value_rank(const Value *value) {
    return value->type->shape.rank;
}

static inline bool value_has_one_use(const Value *value) {
    return value->uses && !value->uses->next;
}

// The op that defines the value, if it has this code; else NULL.
static inline Op *value_op(const Value *value, OpCode code) {
    return value->op && op_code(value->op) == code ? value->op : NULL;
}

// A negative axis counts from the end. Unwinds where there is no such axis.
Size value_size(const Value *value, int axis);
// Certainly the same rank and sizes.
bool same_shape(const Value *a, const Value *b);
Block *value_block(const Value *value);
// The data of an `rn.const`; else NULL.
Constant *value_constant(const Value *value);

// ---- Walks ----

// The loop's body may erase or move `op`, and insert before it.
#define FOR_EACH_OP(op, block)                                                                     \
    for (Op *op = (block)->first, *op##_next; op && (op##_next = op->next, true); op = op##_next)
#define FOR_EACH_OP_REVERSED(op, block)                                                            \
    for (Op *op = (block)->last, *op##_next; op && (op##_next = op->previous, true); op = op##_next)
#define FOR_EACH_USE(use, value)                                                                   \
    for (Use *use = (value)->uses, *use##_next; use && (use##_next = use->next, true);             \
         use = use##_next)

static inline int use_index(const Use *use) {
    return (int)(use - use->op->operands);
}

// Visits every op inside `root`, in order, and an op's regions before the op itself. `visit` may
// erase the op that it is given.
MUST_CHECK Status op_walk(Op *root, Status (*visit)(Op *op, void *context), void *context);

// ---- Functions ----

// An empty `func.func` with one block, at the end of the module.
Op *function_create(Module *module, String name);
// A detached deep copy, also of a global.
Op *function_copy(const Op *function);
// Sets `function_type` from the block's arguments and its return.
void function_update_type(Op *function);

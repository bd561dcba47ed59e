// Reading and editing ops that have regions.
#include "passes/regions.h"

#include "passes/rewrite/sizes.h"

bool value_is_outside(const Value *value, const Op *op) {
    const Op *around = value_block(value)->region->op;
    while (around && around != op) {
        around = op_parent(around);
    }
    return !around;
}

bool op_is_loop(const Op *op) {
    return op_code(op) == OP_WHILE || op_code(op) == OP_SCAN;
}

bool function_has_regions(const Op *function) {
    const Block *body = function->regions[0].first;
    const Op *op = body ? body->first : NULL;
    while (op && op->region_count == 0) {
        op = op->next;
    }
    return op != NULL;
}

typedef struct Search {
    Arena *arena;
    bool (*is_wanted)(const Op *op);
    OpList found;
} Search;

static Status note_if_wanted(Op *op, void *context) {
    Search *search = context;
    if (search->is_wanted(op)) {
        ARRAY_PUSH(search->arena, search->found, op);
    }
    return OK;
}

OpList ops_find(Arena *arena, Op *root, bool (*is_wanted)(const Op *op)) {
    Search search = {arena, is_wanted};
    status_unwind_if(op_walk(root, note_if_wanted, &search));
    return search.found;
}

void op_add_operands(Op *op, Values more) {
    if (more.count == 0) {
        return;
    }
    size_t count = (size_t)op->operand_count;
    Value **all = NEW_ARRAY(op->module->arena, Value *, count + more.count);
    for (size_t i = 0; i < count + more.count; i++) {
        all[i] = i < count ? op_operand(op, (int)i) : more.at[i - count];
    }
    op_set_operands(op, (Values){all, count + more.count});
}

void op_keep_operands(Op *op, const bool *keep) {
    Value **kept = NEW_ARRAY(op->module->arena, Value *, op->operand_count);
    size_t count = 0;
    for (int i = 0; i < op->operand_count; i++) {
        if (keep[i]) {
            kept[count++] = op_operand(op, i);
        }
    }
    op_set_operands(op, (Values){kept, count});
}

void block_keep_arguments(Block *block, const bool *keep) {
    size_t count = 0;
    for (size_t i = 0; i < block->arguments.count; i++) {
        if (keep[i]) {
            block->arguments.at[count] = block->arguments.at[i];
            block->arguments.at[count]->index = (int)count;
            count++;
        }
    }
    block->arguments.count = count;
}

// `from[i]` is the old result that result i continues; NULL makes a new one of `type`.
static Op *with_results(Op *op, Values from, const Type *type) {
    Op *twin = op_create(op->module, &(OpSpec){op->name, op->location, op_operands(op, 0), NULL,
                                               (int)from.count, op->attrs, op->region_count});
    op_insert(twin, op->block, op);
    for (int i = 0; i < op->region_count; i++) {
        region_take(&twin->regions[i], &op->regions[i]);
    }
    for (size_t i = 0; i < from.count; i++) {
        twin->results[i].type = from.at[i] ? from.at[i]->type : type;
        if (from.at[i]) {
            twin->results[i].facts = from.at[i]->facts;
            value_replace(from.at[i], &twin->results[i]);
        }
    }
    op_erase(op);
    return twin;
}

Op *op_with_more_results(Op *op, const Type *type, int count) {
    Value **from = NEW_ARRAY(op->module->arena, Value *, op->result_count + count);
    for (int i = 0; i < op->result_count; i++) {
        from[i] = op_result(op, i);
    }
    return with_results(op, (Values){from, op->result_count + count}, type);
}

Op *op_keep_results(Op *op, const bool *keep) {
    Value **from = NEW_ARRAY(op->module->arena, Value *, op->result_count);
    size_t count = 0;
    for (int i = 0; i < op->result_count; i++) {
        if (keep[i]) {
            from[count++] = op_result(op, i);
        }
    }
    return with_results(op, (Values){from, count}, NULL);
}

// Bounds on the search for a symbol, which keep passes linear.
enum { MAX_SEARCHED_OPS = 2000, MAX_FORMULA_DEPTH = 6 };

static Value *size_held_by(Builder *b, Value *value, Size symbol) {
    for (int axis = 0; axis < value_rank(value); axis++) {
        if (value_size(value, axis) == symbol) {
            return build_dim(b, value, axis);
        }
    }
    bool is_it = value_rank(value) == 0 && value->facts && value->facts[0] == symbol;
    return is_it ? build_cast(b, value, DT_I64) : NULL;
}

// The outermost holder is best, since a size taken from it depends on the least.
static Value *find_size(Builder *b, Block *block, Op *before, Size symbol) {
    Op *around = block->region->op;
    Value *size = op_code(around) == OP_FUNC ? NULL : find_size(b, around->block, around, symbol);
    for (size_t i = 0; !size && i < block->arguments.count; i++) {
        size = size_held_by(b, block->arguments.at[i], symbol);
    }
    Op *op = before ? before->previous : block->last;
    for (int searched = 0; !size && op && searched < MAX_SEARCHED_OPS; searched++) {
        for (int i = 0; !size && i < op->result_count; i++) {
            size = size_held_by(b, op_result(op, i), symbol);
        }
        op = op->previous;
    }
    return size;
}

static Value *build_formula(Builder *b, Size size, int depth) {
    if (!size_is_symbol(size)) {
        return size_is_known(size) ? build_size(b, size) : NULL;
    }
    Value *found = find_size(b, b->block, b->before, size);
    SizeFormula formula = size_formula(b->module->symbols, size);
    if (found || formula.op == SIZE_ATOM || depth == MAX_FORMULA_DEPTH) {
        return found;
    }
    Value *x = build_formula(b, formula.a, depth + 1);
    Value *y = x ? build_formula(b, formula.b, depth + 1) : NULL;
    return y ? build_size_op(b, formula.op, x, y) : NULL;
}

Value *build_size_of(Builder *b, Size size) {
    return build_formula(b, size, 0);
}

bool build_dims_of(Builder *b, const Shape *shape, Dims *dims) {
    dims->rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        dims->at[axis] = build_size_of(b, shape->dims[axis]);
        if (!dims->at[axis]) {
            return false;
        }
    }
    return shape->rank != RANK_UNKNOWN;
}

Builder builder_after(Op *op) {
    Builder b = builder_before(op);
    b.before = op->next;
    return b;
}

// Finding each symbolic size at its source.
#include "passes/rewrite/sizes.h"

#include "base/checked.h"

// A size with a longer formula than this is read from its tensor.
enum { MAX_FORMULA_STEPS = 200, MAX_TERMS = 16 };

typedef struct Source {
    Value *tensor; // the first to have the size, on `axis`
    int axis;
    Value *scalar; // the first value that is the size
} Source;

bool value_is_in_scope(const Value *value, const Op *op) {
    const Block *block = value ? value_block(value) : NULL;
    while (block && op && op->block != block) {
        op = op_parent(op);
    }
    return block && op;
}

static Source *source_of(SizeSources *sources, Size size) {
    TableEntry *entry = table_entry(&sources->table, KEY_OF(size));
    if (!entry->value) {
        entry->value = NEW(sources->table.arena, Source);
    }
    return entry->value;
}

void sizes_note(SizeSources *sources, Module *module, Value *value) {
    const Op *place = value->op ? value->op : value->block->first;
    for (int axis = 0; value->type->kind == TYPE_TENSOR && axis < value_rank(value); axis++) {
        if (value_size(value, axis) == SIZE_UNKNOWN) {
            Shape shape = *value_shape(value);
            shape.dims[axis] = size_new_dimension(module->symbols);
            value->type = type_with_shape(module->arena, value->type, shape);
        }
        if (size_is_symbol(value_size(value, axis))) {
            Source *source = source_of(sources, value_size(value, axis));
            if (!value_is_in_scope(source->tensor, place)) {
                source->tensor = value;
                source->axis = axis;
            }
        }
    }
}

typedef struct Resolver {
    SizeSources *sources;
    Builder b;
    const Op *op;
    int steps;
} Resolver;

static bool is_argument(const Resolver *r, const Source *source) {
    return value_is_in_scope(source->tensor, r->op) && !source->tensor->op;
}

static bool is_available(Resolver *r, Size size);

static bool has_usable_formula(Resolver *r, Size size) {
    SizeFormula formula = size_formula(r->b.module->symbols, size);
    bool may_divide_by_zero = formula.op == SIZE_FLOOR_DIV && !size_is_known(formula.b);
    return formula.op != SIZE_ATOM && !may_divide_by_zero && ++r->steps < MAX_FORMULA_STEPS &&
           is_available(r, formula.a) && is_available(r, formula.b);
}

static bool is_available(Resolver *r, Size size) {
    if (size_is_known(size)) {
        return true;
    }
    const Source *source = source_of(r->sources, size);
    return value_is_in_scope(source->scalar, r->op) || value_is_in_scope(source->tensor, r->op) ||
           has_usable_formula(r, size);
}

Value *build_size_op(Builder *b, SizeOp op, Value *x, Value *y) {
    static const ScalarOp scalar_ops[] = {[SIZE_ADD] = SCALAR_ADD,
                                          [SIZE_MUL] = SCALAR_MUL,
                                          [SIZE_FLOOR_DIV] = SCALAR_FLOOR_DIV,
                                          [SIZE_MIN] = SCALAR_MIN,
                                          [SIZE_MAX_OF] = SCALAR_MAX};
    return build_binary(b, scalar_ops[op], x, y);
}

// NULL only where the formula has become too long on the way.
static Value *build_symbol(Resolver *r, Size size) {
    if (size_is_known(size)) {
        return build_size(&r->b, size);
    }
    Source *source = source_of(r->sources, size);
    if (value_is_in_scope(source->scalar, r->op)) {
        return source->scalar;
    }
    Value *value = NULL;
    if (!is_argument(r, source) && has_usable_formula(r, size)) {
        SizeFormula formula = size_formula(r->b.module->symbols, size);
        Value *a = build_symbol(r, formula.a);
        Value *b = build_symbol(r, formula.b);
        value = a && b ? build_size_op(&r->b, formula.op, a, b) : NULL;
    }
    if (!value && value_is_in_scope(source->tensor, r->op)) {
        bool is_op = op_code(r->op) == OP_DIM && op_operand(r->op, 0) == source->tensor &&
                     op_int(r->op, "axis", 0) == source->axis;
        if (is_op) {
            return NULL;
        }
        value = build_dim(&r->b, source->tensor, source->axis);
    }
    source->scalar = value;
    return value;
}

static bool is_size(const Value *value) {
    return value_dtype(value) == DT_I64 && value_rank(value) == 0;
}

Value *sizes_resolve(SizeSources *sources, Op *op) {
    Value *result = op->results;
    if (op->result_count != 1 || value_rank(result) != 0 || !result->facts ||
        !size_is_symbol(result->facts[0])) {
        return NULL;
    }
    if (!is_size(result)) {
        // An element of a narrower shape vector, whose packing can then go.
        Resolver r = {sources, builder_before(op), op};
        Value *size = op_code(op) == OP_MAP || !is_available(&r, result->facts[0])
                          ? NULL
                          : build_symbol(&r, result->facts[0]);
        return size ? build_cast(&r.b, size, value_dtype(result)) : NULL;
    }
    Source *source = source_of(sources, result->facts[0]);
    Value *better = value_is_in_scope(source->scalar, op) ? source->scalar : NULL;
    bool is_arithmetic = op_code(op) == OP_MAP && is_size(op_operand(op, 0));
    if (!better && !is_arithmetic) {
        better = build_symbol(&(Resolver){sources, builder_before(op), op}, result->facts[0]);
    }
    source->scalar = better ? better : result;
    return better == result ? NULL : better;
}

// Inference makes a new symbol, later than all others, wherever it knows nothing.
static Size better_size(Symbols *symbols, Size old, Size now) {
    if (old == now || old == SIZE_UNKNOWN || size_is_known(now)) {
        return now;
    }
    if (now == SIZE_UNKNOWN || size_is_known(old)) {
        return old;
    }
    return now < old || size_formula(symbols, now).op != SIZE_ATOM ? now : old;
}

void sizes_keep(Module *module, Value *value, const Type *old_type, const Size *old_facts) {
    if (old_type->kind != TYPE_TENSOR || old_type->shape.rank != value_rank(value)) {
        return;
    }
    Shape shape = *value_shape(value);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] =
            better_size(module->symbols, old_type->shape.dims[axis], shape.dims[axis]);
    }
    if (!shape_equal(&shape, value_shape(value))) {
        value->type = type_with_shape(module->arena, value->type, shape);
    }
    if (!old_facts || !value->facts || !shape_equal(&shape, &old_type->shape)) {
        return;
    }
    size_t count = (size_t)shape_count(&shape);
    if (memcmp(old_facts, value->facts, count * sizeof(Size)) != 0) {
        Size *facts = NEW_ARRAY(module->arena, Size, count);
        for (size_t i = 0; i < count; i++) {
            facts[i] = better_size(module->symbols, old_facts[i], value->facts[i]);
        }
        value->facts = facts;
    }
}

typedef struct Sum {
    Symbols *symbols;
    int steps, count;
    Size terms[MAX_TERMS];
    int64_t weights[MAX_TERMS], constant;
} Sum;

static bool add_term(Sum *sum, Size size, int64_t weight) {
    int64_t product = 0;
    if (size_is_known(size)) {
        return CHECKED_MUL(size, weight, &product) &&
               CHECKED_ADD(sum->constant, product, &sum->constant);
    }
    if (size == SIZE_UNKNOWN || ++sum->steps > MAX_FORMULA_STEPS) {
        return false;
    }
    SizeFormula formula = size_formula(sum->symbols, size);
    if (formula.op == SIZE_ADD) {
        return add_term(sum, formula.a, weight) && add_term(sum, formula.b, weight);
    }
    if (formula.op == SIZE_MUL && (size_is_known(formula.a) || size_is_known(formula.b))) {
        bool is_first = size_is_known(formula.a);
        return CHECKED_MUL(is_first ? formula.a : formula.b, weight, &product) &&
               add_term(sum, is_first ? formula.b : formula.a, product);
    }
    int i = 0;
    while (i < sum->count && sum->terms[i] != size) {
        i++;
    }
    if (i == MAX_TERMS) {
        return false;
    }
    sum->count += i == sum->count;
    sum->terms[i] = size;
    return CHECKED_ADD(sum->weights[i], weight, &sum->weights[i]);
}

bool sizes_sum_is_known(Symbols *symbols, const Size *sizes, const int *weights, int count,
                        int64_t *sum) {
    Sum terms = {symbols};
    bool is_known = true;
    for (int i = 0; is_known && i < count; i++) {
        is_known = add_term(&terms, sizes[i], weights[i]);
    }
    for (int i = 0; is_known && i < terms.count; i++) {
        is_known = terms.weights[i] == 0;
    }
    *sum = terms.constant;
    return is_known;
}

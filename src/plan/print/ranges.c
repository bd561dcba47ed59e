// What a trace knows of the symbols in sizes, and the bounds of sizes that depend on data.
#include "plan/print/tracer.h"

#include "base/checked.h"
#include "ops/facts.h"

enum { MAX_FORMULA_DEPTH = 64, MAX_CHOICES = 1 << 20 };

void scope_open(Tracer *t) {
    Scope *scope = NEW(t->scratch, Scope);
    *scope = (Scope){{.arena = t->scratch}, t->scope};
    t->scope = scope;
}

void scope_close(Tracer *t) {
    t->scope = t->scope->outer;
}

static void learn(Tracer *t, Size symbol, Range range) {
    if (size_is_symbol(symbol)) {
        table_set(&t->scope->ranges, KEY_OF(symbol), arena_copy(t->scratch, &range, sizeof range));
    }
}

void scope_learn_sizes(Tracer *t, const Type *type, const Traveller *value) {
    unsigned free_axes = traveller_free_axes(value);
    for (int axis = 0; axis < type->shape.rank; axis++) {
        Size size = value->tensor.shape.dims[axis];
        learn(t, type->shape.dims[axis], (Range){free_axes >> axis & 1 ? 0 : size, size});
    }
}

void scope_learn_range(Tracer *t, const Value *scalar, Range range) {
    learn(t, scalar->facts ? scalar->facts[0] : SIZE_UNKNOWN, range);
}

static bool is_exact(Range range) {
    return size_same(range.low, range.high);
}

// Where one is unknown, the other.
static Size pick(Size (*function)(Symbols *, Size, Size), Size a, Size b) {
    return a == SIZE_UNKNOWN ? b : b == SIZE_UNKNOWN ? a : function(NULL, a, b);
}

// For a function that rises with both arguments.
static Range apply_rising(Size (*function)(Symbols *, Size, Size), Range a, Range b) {
    bool has_low = size_is_known(a.low) && size_is_known(b.low);
    bool has_high = size_is_known(a.high) && size_is_known(b.high);
    return (Range){has_low ? function(NULL, a.low, b.low) : SIZE_UNKNOWN,
                   has_high ? function(NULL, a.high, b.high) : SIZE_UNKNOWN};
}

static Range combine(SizeOp op, Range a, Range b) {
    Range any = {SIZE_UNKNOWN, SIZE_UNKNOWN};
    switch (op) {
    case SIZE_ADD:
        return apply_rising(size_add, a, b);
    case SIZE_MIN:
        return (Range){apply_rising(size_min, a, b).low, pick(size_min, a.high, b.high)};
    case SIZE_MAX_OF:
        return (Range){pick(size_max, a.low, b.low), apply_rising(size_max, a, b).high};
    case SIZE_MUL:
        if (is_exact(a) && !is_exact(b)) {
            return combine(op, b, a);
        }
        if (is_exact(b)) {
            return apply_rising(size_mul, b.low < 0 ? (Range){a.high, a.low} : a, b);
        }
        return a.low >= 0 && b.low >= 0 ? apply_rising(size_mul, a, b) : any;
    default:
        return is_exact(b) && (b.low > 0 || is_exact(a)) ? apply_rising(size_floor_div, a, b) : any;
    }
}

// `seen` keeps shared parts of a formula from being walked twice.
static Range evaluate(const Tracer *t, Symbols *symbols, Size size, Table *seen, int depth) {
    if (!size_is_symbol(size)) {
        return (Range){size, size};
    }
    const Range *learnt = table_get(seen, KEY_OF(size));
    for (const Scope *scope = t->scope; scope && !learnt; scope = scope->outer) {
        learnt = table_get(&scope->ranges, KEY_OF(size));
    }
    if (learnt) {
        return *learnt;
    }
    SizeFormula formula = size_formula(symbols, size);
    Range range = {size_is_nonnegative(symbols, size) ? 0 : SIZE_UNKNOWN, SIZE_UNKNOWN};
    if (formula.op != SIZE_ATOM && depth < MAX_FORMULA_DEPTH) {
        Range a = evaluate(t, symbols, formula.a, seen, depth + 1);
        range = combine(formula.op, a, evaluate(t, symbols, formula.b, seen, depth + 1));
        table_set(seen, KEY_OF(size), arena_copy(t->scratch, &range, sizeof range));
    }
    return range;
}

static Range range_of(const Tracer *t, const Op *user, const Value *value, int64_t element) {
    Size size = value->facts ? value->facts[element] : SIZE_UNKNOWN;
    return evaluate(t, user->module->symbols, size, &(Table){.arena = t->scratch}, 0);
}

void scope_fill_elements(Tracer *t, const Value *value, Traveller *traveller) {
    Size elements[MAX_FACTS];
    if (value->facts && type_has_facts(value->type) && !traveller->choice &&
        !traveller->tensor.data) {
        for (int64_t i = 0; i < shape_count(value_shape(value)); i++) {
            Range range = range_of(t, value->op, value, i);
            elements[i] = is_exact(range) ? range.low : SIZE_UNKNOWN;
        }
        facts_to_tensor(t->scratch, value->type, elements, &traveller->tensor);
    }
}

void tracer_choose(Tracer *t, const Op *op, const Value *size, Traveller *value, Size most,
                   bool trips) {
    Range range = range_of(t, op, size, 0);
    most = pick(size_min, most, range.high);
    most = pick(size_min, most, t->listing->max_size ? t->listing->max_size : SIZE_UNKNOWN);
    if (most == SIZE_UNKNOWN || most >= MAX_CHOICES) {
        trace_refuse(op,
                     most == SIZE_UNKNOWN
                         ? "a size in it depends on data and has no bound; give one with --max-size"
                         : "a size in it depends on data and can pass a million; bound it with "
                           "--max-size");
    }
    most = int_max(most, 0);
    const Choice *choice = tracer_new_choice(t, most + 1);
    tracer_command(t, PLAN_CHOOSE, op);
    tracer_add_place(t, choice->place);
    tracer_add_place(t, value->place);
    listing_add_word(t->listing, (uint64_t)most);
    listing_add_word(t->listing, trips);
    Tensor *forms = NEW_ARRAY(t->scratch, Tensor, choice->count);
    for (int64_t i = 0; i <= most; i++) {
        forms[i] = tracer_integer(t, i).tensor;
    }
    *value = traveller_with_forms(choice->place, choice, forms);
    if (!trips) {
        scope_learn_range(t, size, (Range){0, most});
    }
}

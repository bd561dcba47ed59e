// Symbolic sizes. Each symbol is `coefficient * product of factors + offset`, where a factor is an
// atom or an expression that has no such form. Equal forms are interned as one symbol.
#include "ir/size.h"

#include "base/checked.h"
#include "base/table.h"

enum { MAX_FACTORS = 4 };

typedef struct Form {
    int64_t coefficient, offset;
    int64_t factor_count;
    Size factors[MAX_FACTORS]; // sorted
} Form;

typedef struct Symbol {
    Form form;
    SizeFormula formula; // of a factor
    bool nonnegative;    // of a factor
} Symbol;

struct Symbols {
    Arena *arena;
    ARRAY(Symbol) all;
    Table interned; // from a Form, or from a formula's three words, to the index plus one
};

Symbols *symbols_create(Arena *arena) {
    Symbols *symbols = NEW(arena, Symbols);
    symbols->arena = arena;
    symbols->interned.arena = arena;
    return symbols;
}

static const Symbol *symbol_of(const Symbols *symbols, Size size) {
    return &symbols->all.at[size - SIZE_UNKNOWN - 1];
}

static Form form_of(const Symbols *symbols, Size size) {
    return size_is_known(size) ? (Form){.offset = size} : symbol_of(symbols, size)->form;
}

static Size new_factor(Symbols *symbols, SizeFormula formula, bool nonnegative) {
    if (!symbols) {
        return SIZE_UNKNOWN;
    }
    Size size = SIZE_UNKNOWN + 1 + (int64_t)symbols->all.count;
    ARRAY_PUSH(symbols->arena, symbols->all, (Symbol){{1, 0, 1, {size}}, formula, nonnegative});
    return size;
}

Size size_new_dimension(Symbols *symbols) {
    return new_factor(symbols, (SizeFormula){SIZE_ATOM}, true);
}

Size size_new_integer(Symbols *symbols) {
    return new_factor(symbols, (SizeFormula){SIZE_ATOM}, false);
}

static Size known(int64_t number) {
    return size_is_known(number) ? number : SIZE_UNKNOWN;
}

static Size intern_form(Symbols *symbols, Form form) {
    if (form.coefficient == 0 || form.factor_count == 0) {
        int64_t sum = 0;
        return CHECKED_ADD(form.coefficient, form.offset, &sum) ? known(sum) : SIZE_UNKNOWN;
    }
    if (form.coefficient == 1 && form.offset == 0 && form.factor_count == 1) {
        return form.factors[0];
    }
    TableEntry *entry = table_entry(&symbols->interned, KEY_OF(form));
    if (!entry->value) {
        ARRAY_PUSH(symbols->arena, symbols->all, (Symbol){.form = form});
        entry->value = (void *)symbols->all.count;
    }
    return SIZE_UNKNOWN + (int64_t)(size_t)entry->value;
}

static Size intern_formula(Symbols *symbols, SizeOp op, Size a, Size b, bool nonnegative) {
    bool swap = op != SIZE_FLOOR_DIV && a > b;
    int64_t key[] = {op, swap ? b : a, swap ? a : b};
    TableEntry *entry = table_entry(&symbols->interned, KEY_OF(key));
    if (!entry->value) {
        new_factor(symbols, (SizeFormula){op, key[1], key[2]}, nonnegative);
        entry->value = (void *)symbols->all.count;
    }
    return SIZE_UNKNOWN + (int64_t)(size_t)entry->value;
}

bool size_is_nonnegative(const Symbols *symbols, Size size) {
    if (!size_is_symbol(size) || !symbols) {
        return size >= 0;
    }
    Form form = form_of(symbols, size);
    bool nonnegative = form.coefficient > 0 && form.offset >= 0;
    for (int i = 0; i < form.factor_count; i++) {
        nonnegative = nonnegative && symbol_of(symbols, form.factors[i])->nonnegative;
    }
    return nonnegative;
}

static bool both_nonnegative(const Symbols *symbols, Size a, Size b) {
    return size_is_nonnegative(symbols, a) && size_is_nonnegative(symbols, b);
}

static bool either_unknown(const Symbols *symbols, Size a, Size b) {
    return a == SIZE_UNKNOWN || b == SIZE_UNKNOWN ||
           (!symbols && !(size_is_known(a) && size_is_known(b)));
}

Size size_add(Symbols *symbols, Size a, Size b) {
    if (either_unknown(symbols, a, b)) {
        return SIZE_UNKNOWN;
    }
    Form x = form_of(symbols, size_is_known(a) ? b : a);
    Form y = form_of(symbols, size_is_known(a) ? a : b);
    if (y.factor_count && memcmp(x.factors, y.factors, sizeof x.factors) != 0) {
        return intern_formula(symbols, SIZE_ADD, a, b, both_nonnegative(symbols, a, b));
    }
    bool fits = CHECKED_ADD(x.coefficient, y.coefficient, &x.coefficient) &&
                CHECKED_ADD(x.offset, y.offset, &x.offset);
    return fits ? intern_form(symbols, x) : SIZE_UNKNOWN;
}

Size size_sub(Symbols *symbols, Size a, Size b) {
    return size_add(symbols, a, size_mul(symbols, b, -1));
}

static void insert_factor(Form *form, Size factor) {
    int64_t i = form->factor_count++;
    for (; i > 0 && form->factors[i - 1] > factor; i--) {
        form->factors[i] = form->factors[i - 1];
    }
    form->factors[i] = factor;
}

Size size_mul(Symbols *symbols, Size a, Size b) {
    if (either_unknown(symbols, a, b)) {
        return a == 0 || b == 0 ? 0 : SIZE_UNKNOWN;
    }
    Form x = form_of(symbols, size_is_known(a) ? b : a);
    Form y = form_of(symbols, size_is_known(a) ? a : b);
    if (y.factor_count && (x.offset || y.offset || x.factor_count + y.factor_count > MAX_FACTORS)) {
        return intern_formula(symbols, SIZE_MUL, a, b, both_nonnegative(symbols, a, b));
    }
    int64_t scale = y.factor_count ? y.coefficient : y.offset;
    for (int i = 0; i < y.factor_count; i++) {
        insert_factor(&x, y.factors[i]);
    }
    bool fits = CHECKED_MUL(x.coefficient, scale, &x.coefficient) &&
                CHECKED_MUL(x.offset, scale, &x.offset);
    return fits ? intern_form(symbols, x) : SIZE_UNKNOWN;
}

// Takes the divisor's factors out of the form, if it has them all.
static bool cancel_factors(Form *form, const Form *divisor) {
    Form rest = {form->coefficient, form->offset};
    int matched = 0;
    for (int i = 0; i < form->factor_count; i++) {
        if (matched < divisor->factor_count && form->factors[i] == divisor->factors[matched]) {
            matched++;
        } else {
            insert_factor(&rest, form->factors[i]);
        }
    }
    *form = rest;
    return matched == divisor->factor_count;
}

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

Size size_floor_div(Symbols *symbols, Size a, Size b) {
    if (either_unknown(symbols, a, b) || b == 0) {
        return SIZE_UNKNOWN;
    }
    if (size_is_known(a) && size_is_known(b)) {
        return known(floor_divide(a, b));
    }
    Form x = form_of(symbols, a);
    Form y = form_of(symbols, b);
    int64_t divisor = y.factor_count ? y.coefficient : y.offset;
    bool is_monomial = !y.factor_count || (x.offset == 0 && y.offset == 0);
    if (divisor > 0 && is_monomial && x.coefficient % divisor == 0 && cancel_factors(&x, &y)) {
        x.coefficient /= divisor;
        x.offset = floor_divide(x.offset, divisor);
        return intern_form(symbols, x);
    }
    return intern_formula(symbols, SIZE_FLOOR_DIV, a, b, both_nonnegative(symbols, a, b));
}

Size size_ceil_div(Symbols *symbols, Size a, Size b) {
    return size_floor_div(symbols, size_add(symbols, a, size_sub(symbols, b, 1)), b);
}

static bool is_at_least(Symbols *symbols, Size a, Size b) {
    if (size_is_known(a) && size_is_known(b)) {
        return a >= b;
    }
    return size_is_nonnegative(symbols, size_sub(symbols, a, b));
}

Size size_min(Symbols *symbols, Size a, Size b) {
    if (either_unknown(symbols, a, b)) {
        return SIZE_UNKNOWN;
    }
    if (is_at_least(symbols, a, b)) {
        return b;
    }
    if (is_at_least(symbols, b, a)) {
        return a;
    }
    return intern_formula(symbols, SIZE_MIN, a, b, both_nonnegative(symbols, a, b));
}

Size size_max(Symbols *symbols, Size a, Size b) {
    if (either_unknown(symbols, a, b)) {
        return SIZE_UNKNOWN;
    }
    if (is_at_least(symbols, a, b)) {
        return a;
    }
    if (is_at_least(symbols, b, a)) {
        return b;
    }
    bool nonnegative = size_is_nonnegative(symbols, a) || size_is_nonnegative(symbols, b);
    return intern_formula(symbols, SIZE_MAX_OF, a, b, nonnegative);
}

SizeFormula size_formula(Symbols *symbols, Size symbol) {
    Form rest = form_of(symbols, symbol);
    SizeFormula formula = {SIZE_MUL};
    if (rest.offset) {
        formula = (SizeFormula){SIZE_ADD, .b = rest.offset};
        rest.offset = 0;
    } else if (rest.coefficient != 1) {
        formula.b = rest.coefficient;
        rest.coefficient = 1;
    } else if (rest.factor_count > 1) {
        formula.b = rest.factors[--rest.factor_count];
        rest.factors[rest.factor_count] = 0;
    } else {
        return symbol_of(symbols, symbol)->formula;
    }
    formula.a = intern_form(symbols, rest);
    return formula;
}

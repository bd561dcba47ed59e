// Sizes: integers that are known, unknown, or symbols. Two places that hold the same symbol hold
// the same number at run time, which lets passes reason about a free batch or length.
#pragma once

#include "base/arena.h"

// A known integer as itself. Unknown and symbols lie just above INT64_MIN, so a dimension is known
// exactly when it is not negative. Symbols print as `?`: inference finds them again.
typedef int64_t Size;
#define SIZE_UNKNOWN INT64_MIN
#define SIZE_LAST_SYMBOL (INT64_MIN + UINT32_MAX)

static inline bool size_is_known(Size size) {
    return size > SIZE_LAST_SYMBOL;
}

static inline bool size_is_symbol(Size size) {
    return size != SIZE_UNKNOWN && !size_is_known(size);
}

// Certainly equal. Its opposite is not size_differs().
static inline bool size_same(Size a, Size b) {
    return a == b && a != SIZE_UNKNOWN;
}

// Certainly different.
static inline bool size_differs(Size a, Size b) {
    return a != b && size_is_known(a) && size_is_known(b);
}

// A module's symbols. Wherever all sizes are known, as when binding, it may be NULL.
typedef struct Symbols Symbols;
Symbols *symbols_create(Arena *arena);

// A new symbol for a dimension, and one for an integer that may be negative.
Size size_new_dimension(Symbols *symbols);
Size size_new_integer(Symbols *symbols);
bool size_is_nonnegative(const Symbols *symbols, Size size);

// Equal expressions give the same symbol: (n * 64) / 64 is n. Overflow gives SIZE_UNKNOWN.
Size size_add(Symbols *symbols, Size a, Size b);
Size size_sub(Symbols *symbols, Size a, Size b);
Size size_mul(Symbols *symbols, Size a, Size b);
Size size_floor_div(Symbols *symbols, Size a, Size b);
Size size_ceil_div(Symbols *symbols, Size a, Size b);
Size size_min(Symbols *symbols, Size a, Size b);
Size size_max(Symbols *symbols, Size a, Size b);

// How a symbol is computed from others, so that a pass can compute it without its tensor.
typedef enum SizeOp { SIZE_ATOM, SIZE_ADD, SIZE_MUL, SIZE_FLOOR_DIV, SIZE_MIN, SIZE_MAX_OF } SizeOp;
typedef struct SizeFormula {
    SizeOp op;
    Size a, b;
} SizeFormula;
SizeFormula size_formula(Symbols *symbols, Size symbol);

// Constant tensors. A large one is a recipe (a range of a file, or a fold of other constants) until
// somebody needs its bytes, so that loading holds only the weight that it is packing.
#pragma once

#include "base/file.h"
#include "ir/type.h"

typedef struct Constant Constant;

// Writes all of the constant's elements to `out`. What it takes from `scratch` is soon freed.
typedef Status ConstantLoader(const Constant *constant, Arena *scratch, void *out);

struct Constant {
    const Type *type; // a static shape within MAX_ELEMENTS
    void *data;       // NULL while it is a recipe
    ConstantLoader *load;
    const void *recipe;
    int depth;     // of recipes within recipes
    bool is_splat; // known to repeat one element, which `recipe` points to
    Arena *arena;
};

// Each unwinds if the type's shape fails shape_check(). Only plain types may be recipes.
// Keeps `data`, which must last as long as the arena.
Constant *constant_adopt(Arena *arena, const Type *type, void *data);
// Copies `data`, the bytes of strings too.
Constant *constant_copy(Arena *arena, const Type *type, const void *data);
Constant *constant_splat(Arena *arena, const Type *type, const void *element);
// Little-endian elements at `offset`.
Constant *constant_in_file(Arena *arena, const Type *type, const File *file, uint64_t offset);
Constant *constant_deferred(Arena *arena, const Type *type, ConstantLoader *load,
                            const void *recipe);

static inline int64_t constant_count(const Constant *constant) {
    return shape_count(&constant->type->shape);
}

static inline size_t constant_bytes(const Constant *constant) {
    return (size_t)constant_count(constant) * dtype_size(constant->type->dtype);
}

// These unwind where a recipe fails.
// The elements, which the constant keeps from now on. For small constants.
const void *constant_data(Constant *constant);
Tensor constant_tensor(Constant *constant);
// The elements for as long as `scratch` lives, without keeping them. For weights.
const void *constant_borrow(const Constant *constant, Arena *scratch);
void constant_read(const Constant *constant, void *out);

// Constant tensors and their recipes.
#include "ir/constant.h"

#include "base/checked.h"

Constant *constant_deferred(Arena *arena, const Type *type, ConstantLoader *load,
                            const void *recipe) {
    status_unwind_if(shape_check(&type->shape));
    Constant *constant = NEW(arena, Constant);
    *constant = (Constant){.type = type, .load = load, .recipe = recipe, .arena = arena};
    return constant;
}

Constant *constant_adopt(Arena *arena, const Type *type, void *data) {
    Constant *constant = constant_deferred(arena, type, NULL, NULL);
    constant->data = data ? data : arena_alloc(arena, 1, 1);
    return constant;
}

Constant *constant_copy(Arena *arena, const Type *type, const void *data) {
    Tensor clone = tensor_clone(arena, &(Tensor){type->dtype, type->shape, (void *)data});
    return constant_adopt(arena, type, clone.data);
}

static Status load_splat(const Constant *constant, Arena *scratch, void *out) {
    (void)scratch;
    int64_t bytes = (int64_t)constant_bytes(constant);
    int64_t filled = int_min((int64_t)dtype_size(constant->type->dtype), bytes);
    memcpy(out, constant->recipe, filled);
    for (; filled < bytes; filled *= 2) {
        memcpy((char *)out + filled, out, int_min(filled, bytes - filled));
    }
    return OK;
}

Constant *constant_splat(Arena *arena, const Type *type, const void *element) {
    Tensor one = tensor_clone(arena, &(Tensor){type->dtype, SCALAR_SHAPE, (void *)element});
    Constant *constant = constant_deferred(arena, type, load_splat, one.data);
    constant->is_splat = true;
    return constant;
}

typedef struct FileRange {
    const File *file;
    uint64_t offset;
} FileRange;

static Status load_range(const Constant *constant, Arena *scratch, void *out) {
    (void)scratch;
    const FileRange *range = constant->recipe;
    size_t bytes = constant_bytes(constant);
    TRY(file_read(range->file, range->offset, bytes, out));
    for (size_t i = 0; constant->type->dtype == DT_BOOL && i < bytes; i++) {
        ((uint8_t *)out)[i] = ((uint8_t *)out)[i] != 0;
    }
    return OK;
}

Constant *constant_in_file(Arena *arena, const Type *type, const File *file, uint64_t offset) {
    FileRange *range = NEW(arena, FileRange);
    *range = (FileRange){file, offset};
    return constant_deferred(arena, type, load_range, range);
}

static void load(const Constant *constant, Arena *parent, void *out) {
    Arena *scratch = arena_create(parent);
    Status status = constant->load(constant, scratch, out);
    arena_free(scratch);
    status_unwind_if(status);
}

void constant_read(const Constant *constant, void *out) {
    if (constant->data) {
        memcpy(out, constant->data, constant_bytes(constant));
    } else {
        load(constant, constant->arena, out);
    }
}

const void *constant_borrow(const Constant *constant, Arena *scratch) {
    if (constant->data) {
        return constant->data;
    }
    void *data = arena_buffer(scratch, constant_bytes(constant));
    load(constant, scratch, data);
    return data;
}

const void *constant_data(Constant *constant) {
    constant->data = (void *)constant_borrow(constant, constant->arena);
    constant->depth = 0;
    return constant->data;
}

Tensor constant_tensor(Constant *constant) {
    return (Tensor){constant->type->dtype, constant->type->shape, (void *)constant_data(constant)};
}

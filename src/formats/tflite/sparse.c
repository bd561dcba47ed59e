// Expands sparse tensors. Their stored elements are the leaves of a tree with one level for each
// axis and for each axis of a block; a level is dense, or compressed as in CSR.
#include "formats/tflite/tensor.h"

enum { SPARSITY_ORDER, SPARSITY_BLOCK_AXES, SPARSITY_LEVELS };
enum { LEVEL_FORMAT, LEVEL_SIZE, LEVEL_SEGMENTS_TYPE, LEVEL_INDICES_TYPE = 4 };
enum { MAX_LEVELS = 2 * MAX_RANK };

typedef struct Level {
    bool compressed;
    int64_t size, stride; // the stride is in the dense tensor
    FlatVector segments, indices;
} Level;

typedef struct Sparse {
    Level levels[MAX_LEVELS];
    int level_count;
    Constant *values;
} Sparse;

static void require_valid(bool condition) {
    if (!condition) {
        status_unwind(fail(RN_INVALID_MODEL, "the indices of a sparse tensor are inconsistent"));
    }
}

// A union of vectors: of int32, uint16 or uint8.
static FlatVector index_vector(FlatTable level, int type_slot) {
    int64_t type = flat_int(level, type_slot, 1, 0);
    require_valid(type >= 1 && type <= 3);
    return flat_vector(flat_table(level, type_slot + 1), 0, (size_t)8 >> type);
}

typedef struct Indices {
    const uint32_t *at;
    int64_t count;
} Indices;

typedef struct Expansion {
    const Sparse *sparse;
    Indices segments[MAX_LEVELS], indices[MAX_LEVELS];
    const char *values;
    int64_t value_count, element_size;
} Expansion;

static Indices read_indices(Arena *arena, FlatVector vector) {
    void *stored = arena_buffer(arena, vector.count * vector.element_size);
    flat_read(vector, stored);
    uint32_t *wide = vector.element_size == 4 ? stored : NEW_ARRAY(arena, uint32_t, vector.count);
    for (size_t i = 0; wide != stored && i < vector.count; i++) {
        wide[i] = vector.element_size == 1 ? ((uint8_t *)stored)[i] : ((uint16_t *)stored)[i];
    }
    return (Indices){wide, (int64_t)vector.count};
}

static void expand(const Expansion *e, int depth, int64_t node, char *out) {
    const Level *level = &e->sparse->levels[depth];
    int64_t size = e->element_size;
    int64_t first = node * level->size;
    int64_t end = first + level->size;
    if (level->compressed) {
        require_valid(node + 1 < e->segments[depth].count);
        first = e->segments[depth].at[node];
        end = e->segments[depth].at[node + 1];
        require_valid(first <= end && end - first <= level->size &&
                      (first == end || end <= e->indices[depth].count));
    }
    bool is_last = depth + 1 == e->sparse->level_count;
    require_valid(!is_last || first == end || end <= e->value_count);
    for (int64_t child = first; child < end; child++) {
        int64_t index = level->compressed ? e->indices[depth].at[child] : child - first;
        require_valid(index < level->size);
        char *place = out + index * level->stride * size;
        if (is_last) {
            memcpy(place, e->values + child * size, (size_t)size);
        } else {
            expand(e, depth + 1, child, place);
        }
    }
}

static Status load_sparse(const Constant *constant, Arena *scratch, void *out) {
    const Sparse *sparse = constant->recipe;
    memset(out, 0, constant_bytes(constant));
    Expansion e = {sparse, .values = constant_borrow(sparse->values, scratch),
                   constant_count(sparse->values), (int64_t)dtype_size(constant->type->dtype)};
    for (int i = 0; i < sparse->level_count; i++) {
        e.segments[i] = read_indices(scratch, sparse->levels[i].segments);
        e.indices[i] = read_indices(scratch, sparse->levels[i].indices);
    }
    if (sparse->level_count == 0) {
        require_valid(e.value_count > 0);
        memcpy(out, e.values, (size_t)e.element_size);
    } else if (constant_count(constant) > 0) {
        expand(&e, 0, 0, out);
    }
    return OK;
}

Constant *tflite_densify(Arena *arena, FlatTable sparsity, const Type *type, Constant *values) {
    FlatVector order = flat_vector(sparsity, SPARSITY_ORDER, 4);
    FlatVector block_axes = flat_vector(sparsity, SPARSITY_BLOCK_AXES, 4);
    FlatVector levels = flat_tables(sparsity, SPARSITY_LEVELS);
    int rank = type->shape.rank;
    require_valid(block_axes.count <= (size_t)rank && order.count == rank + block_axes.count &&
                  levels.count == order.count);
    Sparse *sparse = NEW(arena, Sparse);
    *sparse = (Sparse){.level_count = (int)order.count, .values = values};

    int64_t sizes[MAX_LEVELS];
    int64_t strides[MAX_LEVELS];
    memcpy(sizes, type->shape.dims, sizeof type->shape.dims);
    shape_strides(&type->shape, strides);
    // Blocks come last, and divide the axes that they belong to.
    unsigned seen = 0;
    for (int i = sparse->level_count - 1; i >= 0; i--) {
        FlatTable table = flat_table_at(levels, (size_t)i);
        int64_t axis = flat_int_at(order, (size_t)i);
        require_valid(axis >= 0 && axis < sparse->level_count && (axis < rank) == (i < rank) &&
                      !(seen >> axis & 1));
        seen |= 1U << axis;
        if (axis >= rank) {
            int64_t whole = flat_int_at(block_axes, (size_t)(axis - rank));
            sizes[axis] = flat_int(table, LEVEL_SIZE, 4, 0);
            require_valid(whole >= 0 && whole < rank && sizes[axis] > 0 && sizes[whole] > 0 &&
                          sizes[whole] % sizes[axis] == 0);
            strides[axis] = strides[whole];
            strides[whole] *= sizes[axis];
            sizes[whole] /= sizes[axis];
        }
        Level *level = &sparse->levels[i];
        *level = (Level){flat_int(table, LEVEL_FORMAT, 1, 0) != 0, sizes[axis], strides[axis]};
        if (level->compressed) {
            level->segments = index_vector(table, LEVEL_SEGMENTS_TYPE);
            level->indices = index_vector(table, LEVEL_INDICES_TYPE);
        }
    }
    return constant_deferred(arena, type, load_sparse, sparse);
}

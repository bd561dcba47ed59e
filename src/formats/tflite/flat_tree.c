// Writing FlatBuffers. Offsets point forwards, so a node is laid out before its children.
#include "formats/tflite/flat_tree.h"

#include "base/checked.h"

// What LiteRT wants of the data of tensors, so that it can use them where they lie.
enum { DATA_ALIGNMENT = 16 };

typedef struct Field {
    int slot;
    size_t size;
    uint64_t bits;
    const FlatNode *child;
} Field;

struct FlatNode {
    enum { NODE_TABLE, NODE_LIST, NODE_VECTOR } kind;
    Arena *arena;
    ARRAY(Field) fields; // of a table, or the elements of a list
    const void *data;
    const Constant *constant;
    size_t count, element_size;
};

static FlatNode *new_node(Arena *arena, FlatNode node) {
    FlatNode *copy = NEW(arena, FlatNode);
    *copy = node;
    copy->arena = arena;
    return copy;
}

FlatNode *flat_new_table(Arena *arena) {
    return new_node(arena, (FlatNode){NODE_TABLE});
}

void flat_set_int(FlatNode *table, int slot, size_t size, int64_t value) {
    ARRAY_PUSH(table->arena, table->fields, (Field){slot, size, (uint64_t)value});
}

void flat_set_float(FlatNode *table, int slot, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    flat_set_int(table, slot, sizeof bits, bits);
}

FlatNode *flat_set_child(FlatNode *table, int slot, FlatNode *child) {
    ARRAY_PUSH(table->arena, table->fields, (Field){slot, sizeof(uint32_t), 0, child});
    return child;
}

FlatNode *flat_new_list(Arena *arena) {
    return new_node(arena, (FlatNode){NODE_LIST});
}

int32_t flat_append(FlatNode *list, FlatNode *table) {
    flat_set_child(list, 0, table);
    return (int32_t)list->fields.count - 1;
}

FlatNode *flat_new_vector(Arena *arena, const void *data, size_t count, size_t element_size) {
    const void *copy = count ? arena_copy(arena, data, count * element_size) : "";
    return new_node(
        arena, (FlatNode){NODE_VECTOR, .data = copy, .count = count, .element_size = element_size});
}

FlatNode *flat_new_string(Arena *arena, String text) {
    return flat_new_vector(arena, text.data, text.size, 1);
}

FlatNode *flat_new_constant(Arena *arena, const Constant *constant) {
    return new_node(arena, (FlatNode){NODE_VECTOR, .constant = constant,
                                      .count = constant_bytes(constant), .element_size = 1});
}

// ---- Layout. It runs twice: without `data` to measure, and then to write. ----

typedef struct Layout {
    char *data;
    size_t size;
} Layout;

// Reserves zeroed bytes, such that the one at `skip` is aligned.
static size_t reserve(Layout *layout, size_t bytes, size_t alignment, size_t skip) {
    size_t position = (size_t)round_up((int64_t)(layout->size + skip), (int64_t)alignment) - skip;
    layout->size = position + bytes;
    return position;
}

static void put(Layout *layout, size_t position, size_t size, uint64_t bits) {
    for (size_t i = 0; layout->data && i < size; i++) {
        layout->data[position + i] = (char)(bits >> 8 * i);
    }
}

static size_t lay_out(Layout *layout, const FlatNode *node);

static void lay_out_child(Layout *layout, size_t position, const FlatNode *child) {
    put(layout, position, sizeof(uint32_t), lay_out(layout, child) - position);
}

static size_t lay_out_table(Layout *layout, const FlatNode *table) {
    enum { VTABLE_HEAD = 4, ENTRY = 2 };
    size_t vtable_size = VTABLE_HEAD;
    for (size_t i = 0; i < table->fields.count; i++) {
        vtable_size = int_max(vtable_size, VTABLE_HEAD + ENTRY * (table->fields.at[i].slot + 1));
    }
    size_t vtable = reserve(layout, vtable_size, ENTRY, 0);
    size_t start = reserve(layout, sizeof(int32_t), sizeof(int32_t), 0);
    put(layout, start, sizeof(int32_t), start - vtable);
    Layout fields = *layout;
    for (size_t i = 0; i < table->fields.count; i++) {
        reserve(layout, table->fields.at[i].size, table->fields.at[i].size, 0);
    }
    put(layout, vtable, ENTRY, vtable_size);
    put(layout, vtable + ENTRY, ENTRY, layout->size - start);
    for (size_t i = 0; i < table->fields.count; i++) {
        const Field *field = &table->fields.at[i];
        size_t position = reserve(&fields, field->size, field->size, 0);
        put(layout, vtable + VTABLE_HEAD + ENTRY * field->slot, ENTRY, position - start);
        put(layout, position, field->size, field->bits);
        if (field->child) {
            lay_out_child(layout, position, field->child);
        }
    }
    return start;
}

static size_t lay_out(Layout *layout, const FlatNode *node) {
    const size_t word = sizeof(uint32_t);
    if (node->kind == NODE_TABLE) {
        return lay_out_table(layout, node);
    }
    if (node->kind == NODE_LIST) {
        size_t start = reserve(layout, word * (1 + node->fields.count), word, 0);
        put(layout, start, word, node->fields.count);
        for (size_t i = 0; i < node->fields.count; i++) {
            lay_out_child(layout, start + word * (1 + i), node->fields.at[i].child);
        }
        return start;
    }
    size_t bytes = node->count * node->element_size;
    size_t alignment = node->constant ? DATA_ALIGNMENT : int_max(word, node->element_size);
    // The spare byte terminates a string.
    size_t start = reserve(layout, word + bytes + 1, alignment, word);
    put(layout, start, word, node->count);
    if (layout->data && node->constant) {
        constant_read(node->constant, layout->data + start + word);
    } else if (layout->data) {
        memcpy(layout->data + start + word, node->data, bytes);
    }
    return start;
}

String flat_finish(const FlatNode *root, const char identifier[4]) {
    enum { HEAD = 8, IDENTIFIER_AT = 4 };
    Layout layout = {NULL, HEAD};
    lay_out_child(&layout, 0, root);
    if (layout.size > INT32_MAX) {
        status_unwind(fail(RN_EXHAUSTED, "the file would pass the limit of 2 GiB; try --quantize"));
    }
    layout = (Layout){arena_alloc(root->arena, layout.size, 1), HEAD};
    memcpy(layout.data + IDENTIFIER_AT, identifier, HEAD - IDENTIFIER_AT);
    lay_out_child(&layout, 0, root);
    return (String){layout.data, layout.size};
}

// Walks a NodeDef's own fields, and leaves its attributes to protobuf-c.
#include "formats/tensorflow/node_def.h"

#include "formats/tensorflow/attrs.h"

enum { NODE_NAME = 1, NODE_OP, NODE_INPUT, NODE_DEVICE, NODE_ATTR };
// A longer attribute is a tensor, which is unlikely to be repeated.
enum { MAX_SHARED_BYTES = 256 };

typedef struct SharedAttr {
    Tf__AttrEntry entry;
    NamedAttr made;
} SharedAttr;

static Status read_attr(NodeDecoder *decoder, String bytes, Tf__AttrEntry **entry) {
    TableEntry *known = bytes.size <= MAX_SHARED_BYTES ? table_entry(decoder, bytes) : NULL;
    SharedAttr *shared = known ? known->value : NULL;
    if (!shared) {
        TRY(message_decode(decoder->arena, &tf__attr_entry__descriptor, bytes, entry));
        shared = NEW(decoder->arena, SharedAttr);
        shared->entry = **entry;
    }
    if (known) {
        known->value = shared;
    }
    *entry = &shared->entry;
    return OK;
}

Status node_def_read(NodeDecoder *decoder, String bytes, const Tf__NodeDef **def) {
    Arena *arena = decoder->arena;
    size_t counts[NODE_ATTR + 1] = {0};
    Wire wire = wire_from(bytes);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number <= NODE_ATTR) {
            counts[field.number]++;
            wire.damaged |= field.type != WIRE_BYTES;
        }
    }
    REQUIRE(!wire.damaged, RN_INVALID_MODEL, "a NodeDef is corrupt");
    Tf__NodeDef *node = NEW(arena, Tf__NodeDef);
    tf__node_def__init(node);
    node->input = NEW_ARRAY(arena, char *, counts[NODE_INPUT]);
    node->attr = NEW_ARRAY(arena, Tf__AttrEntry *, counts[NODE_ATTR]);
    wire = wire_from(bytes);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == NODE_ATTR) {
            TRY(read_attr(decoder, field.bytes, &node->attr[node->n_attr++]));
        } else if (field.number < NODE_ATTR) {
            char **text = field.number == NODE_NAME    ? &node->name
                          : field.number == NODE_OP    ? &node->op
                          : field.number == NODE_INPUT ? &node->input[node->n_input++]
                                                       : &node->device;
            *text = arena_copy(arena, field.bytes.data, field.bytes.size);
        }
    }
    *def = node;
    return OK;
}

AttrList node_def_attrs(Arena *arena, Arena *scratch, const Tf__NodeDef *def, const File *file) {
    NamedAttr *attrs = NEW_ARRAY(scratch, NamedAttr, def->n_attr);
    size_t count = 0;
    for (size_t i = 0; i < def->n_attr; i++) {
        SharedAttr *shared = (SharedAttr *)def->attr[i];
        const Tf__AttrEntry *entry = &shared->entry;
        // Names with a dot are ours.
        if (!shared->made.value && entry->value && entry->key[0] != '_' &&
            !strchr(entry->key, '.')) {
            shared->made = (NamedAttr){arena_copy(arena, entry->key, strlen(entry->key)),
                                       attr_from_proto(arena, entry->value, file)};
        }
        if (shared->made.value) {
            attrs[count++] = shared->made;
        }
    }
    return (AttrList){attrs, count};
}

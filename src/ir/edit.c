// Making, moving, copying and erasing ops and blocks, with their lists of uses.
#include "ir/ir.h"

static void unlink_use(Use *use) {
    if (use->link) {
        *use->link = use->next;
        if (use->next) {
            use->next->link = use->link;
        }
        use->link = NULL;
    }
}

static void link_use(Use *use, Value *value) {
    unlink_use(use);
    use->value = value;
    if (value) {
        use->next = value->uses;
        use->link = &value->uses;
        if (value->uses) {
            value->uses->link = &use->next;
        }
        value->uses = use;
    }
}

static void link_operands(Op *op, Use *operands, Values values) {
    op->operands = operands;
    op->operand_count = (int)values.count;
    for (size_t i = 0; i < values.count; i++) {
        operands[i].op = op;
        link_use(&operands[i], values.at[i]);
    }
}

// The op and its lists are one allocation.
Op *op_create(Module *module, const OpSpec *spec) {
    size_t bytes = sizeof(Op) + (size_t)spec->result_count * sizeof(Value) +
                   (size_t)spec->region_count * sizeof(Region) +
                   spec->operands.count * sizeof(Use) + spec->attrs.count * sizeof(NamedAttr);
    if (spec->result_count < 0 || spec->region_count < 0) {
        status_unwind(status_out_of_memory());
    }
    Op *op = arena_alloc(module->arena, 1, bytes);
    op->name = spec->name;
    op->module = module;
    op->location = spec->location;
    op->result_count = spec->result_count;
    op->results = (Value *)(op + 1);
    for (int i = 0; i < spec->result_count; i++) {
        const Type *type = spec->result_types ? spec->result_types[i] : NULL;
        op->results[i] = (Value){.type = type, .op = op, .index = i};
    }
    op->region_count = spec->region_count;
    op->regions = (Region *)(op->results + spec->result_count);
    for (int i = 0; i < spec->region_count; i++) {
        op->regions[i].op = op;
    }
    link_operands(op, (Use *)(op->regions + spec->region_count), spec->operands);
    if (spec->attrs.count) {
        op->attrs.at = memcpy(op->operands + op->operand_count, spec->attrs.at,
                              spec->attrs.count * sizeof(NamedAttr));
        op->attrs.count = spec->attrs.count;
    }
    return op;
}

static void detach(Op *op) {
    if (op->block) {
        *(op->previous ? &op->previous->next : &op->block->first) = op->next;
        *(op->next ? &op->next->previous : &op->block->last) = op->previous;
        op->block = NULL;
    }
}

// Tells module_find() of an op that may be in a module's body.
static void index_symbol(Op *op) {
    Op *parent = op_parent(op);
    const Attr *name = parent && op_code(parent) == OP_MODULE ? op_attr(op, "sym_name") : NULL;
    if (name && name->kind == ATTR_STRING) {
        table_set(&op->module->functions, name->string, op);
    }
}

void op_insert(Op *op, Block *block, Op *before) {
    if (op == before) {
        return;
    }
    detach(op);
    op->block = block;
    op->next = before;
    op->previous = before ? before->previous : block->last;
    *(op->previous ? &op->previous->next : &block->first) = op;
    *(before ? &before->previous : &block->last) = op;
    index_symbol(op);
}

// An erased op can still be read: a recipe evaluates it later.
static Status drop_uses(Op *op, void *context) {
    (void)context;
    for (int i = 0; i < op->operand_count; i++) {
        unlink_use(&op->operands[i]);
    }
    return OK;
}

void op_erase(Op *op) {
    status_unwind_if(op_walk(op, drop_uses, NULL));
    status_unwind_if(drop_uses(op, NULL));
    detach(op);
}

void op_replace(Op *op, Values values) {
    for (int i = 0; i < op->result_count; i++) {
        Value *value = (size_t)i < values.count ? values.at[i] : NULL;
        if (value) {
            value_replace(&op->results[i], value);
        } else if (op->results[i].uses) {
            status_unwind(
                fail(RN_UNSUPPORTED, "result %d of %s is not available", i, op->name->text));
        }
    }
    op_erase(op);
}

void op_set_operand(Op *op, int index, Value *value) {
    link_use(&op->operands[index], value);
}

void op_set_operands(Op *op, Values values) {
    Use *operands = NEW_ARRAY(op->module->arena, Use, values.count);
    status_unwind_if(drop_uses(op, NULL));
    link_operands(op, operands, values);
}

void op_set_attr(Op *op, const char *name, const Attr *value) {
    NamedAttr *attrs = NEW_ARRAY(op->module->arena, NamedAttr, op->attrs.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < op->attrs.count; i++) {
        if (strcmp(op->attrs.at[i].name, name) != 0) {
            attrs[count++] = op->attrs.at[i];
        } else if (value) {
            attrs[count++] = (NamedAttr){name, value};
            value = NULL;
        }
    }
    if (value) {
        attrs[count++] = (NamedAttr){name, value};
    }
    op->attrs = (AttrList){attrs, count};
    index_symbol(op);
}

void value_replace(Value *old, Value *replacement) {
    while (old != replacement && old->uses) {
        link_use(old->uses, replacement);
    }
}

static void append_block(Region *region, Block *block) {
    block->region = region;
    *(region->last ? &region->last->next : &region->first) = block;
    region->last = block;
}

Block *region_add_block(Region *region) {
    append_block(region, NEW(region->op->module->arena, Block));
    return region->last;
}

void region_take(Region *to, Region *from) {
    for (Block *block = from->first; block; block = block->next) {
        append_block(to, block);
        for (Op *op = block->first; op && op_code(to->op) == OP_MODULE; op = op->next) {
            index_symbol(op);
        }
    }
    from->first = from->last = NULL;
}

Value *block_add_argument(Block *block, const Type *type) {
    Arena *arena = block->region->op->module->arena;
    Value *argument = NEW(arena, Value);
    *argument = (Value){.type = type, .block = block, .index = (int)block->arguments.count};
    ARRAY_PUSH(arena, block->arguments, argument);
    return argument;
}

void value_map_set(ValueMap *map, const Value *from, Value *to) {
    table_set(map, KEY_OF(from), to);
}

Value *value_map_get(const ValueMap *map, Value *from) {
    Value *to = table_get(map, KEY_OF(from));
    return to ? to : from;
}

static void map_value(ValueMap *map, const Value *from, Value *to) {
    to->type = from->type;
    to->facts = from->facts;
    value_map_set(map, from, to);
}

// The copy still uses the original's operands and successors.
static Op *copy_structure(const Op *op, ValueMap *map) {
    Op *copy = op_create(op->module, &(OpSpec){op->name, op->location, op_operands(op, 0),
                                               .result_count = op->result_count,
                                               .region_count = op->region_count});
    copy->attrs = op->attrs;
    copy->successor_count = op->successor_count;
    copy->successors = op->successors;
    for (int i = 0; i < op->result_count; i++) {
        map_value(map, &op->results[i], &copy->results[i]);
    }
    for (int i = 0; i < op->region_count; i++) {
        for (const Block *block = op->regions[i].first; block; block = block->next) {
            Block *twin = region_add_block(&copy->regions[i]);
            table_set(map, KEY_OF(block), twin);
            for (size_t j = 0; j < block->arguments.count; j++) {
                map_value(map, block->arguments.at[j], block_add_argument(twin, NULL));
            }
            for (const Op *inner = block->first; inner; inner = inner->next) {
                op_insert(copy_structure(inner, map), twin, NULL);
            }
        }
    }
    return copy;
}

static Status remap(Op *op, void *map) {
    for (int i = 0; i < op->operand_count; i++) {
        op_set_operand(op, i, value_map_get(map, op->operands[i].value));
    }
    Block **successors = NEW_ARRAY(op->module->arena, Block *, op->successor_count);
    for (int i = 0; i < op->successor_count; i++) {
        Block *twin = table_get(map, KEY_OF(op->successors[i]));
        successors[i] = twin ? twin : op->successors[i];
    }
    op->successors = successors;
    return OK;
}

// In two steps, since a graph region may use a value before its definition.
Op *op_clone(const Op *op, ValueMap *map) {
    Op *copy = copy_structure(op, map);
    status_unwind_if(op_walk(copy, remap, map));
    status_unwind_if(remap(copy, map));
    return copy;
}

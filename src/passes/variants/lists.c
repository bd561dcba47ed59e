// The `decompose-lists` pass: a list whose elements all have one shape becomes a tensor with a row
// for each. Lists that pass into one another form a family, which changes as a whole or not at all.
// So does a function's interface: no model takes or gives a list, but text for `runnel opt` may.
#include "ops/variants/variant.h"
#include "passes/dead.h"
#include "passes/lower/lower.h"
#include "passes/regions.h"
#include "passes/variants/batches.h"
#include "passes/variants/buffers.h"

typedef struct Family {
    struct Family *merged_into;
    const Type *type; // fits every list in it
    bool stays_dynamic;
} Family;

typedef struct Decomposition {
    Module *module;
    Arena *scratch;
    Table families; // by value
    bool is_for_exit, changed;
} Decomposition;

static Family *family_of(Decomposition *d, const Value *list) {
    TableEntry *entry = table_entry(&d->families, KEY_OF(list));
    if (!entry->value) {
        Family *family = entry->value = NEW(d->scratch, Family);
        *family = (Family){.type = list->type};
    }
    Family *family = entry->value;
    while (family->merged_into) {
        if (family->merged_into->merged_into) {
            family->merged_into = family->merged_into->merged_into;
        }
        family = family->merged_into;
    }
    return family;
}

static void unite(Decomposition *d, const Value *x, const Value *y) {
    if (value_dtype(x) != DT_VARIANT || value_dtype(y) != DT_VARIANT) {
        return;
    }
    Family *kept = family_of(d, x);
    Family *other = family_of(d, y);
    if (kept != other) {
        kept->type = type_widen(d->module->arena, kept->type, other->type);
        kept->stays_dynamic |= other->stays_dynamic;
        other->merged_into = kept;
    }
}

static void keep_dynamic(Decomposition *d, const Value *value) {
    if (value_dtype(value) == DT_VARIANT) {
        family_of(d, value)->stays_dynamic = true;
    }
}

static bool is_in_loop(const Op *op) {
    while (op && !op_is_loop(op)) {
        op = op_parent(op);
    }
    return op != NULL;
}

static bool makes_list(const Op *op) {
    OpCode code = op_code(op);
    return code == OP_LIST_NEW || code == OP_LIST_FROM_TENSOR || code == OP_LIST_REPEAT;
}

static bool keeps_length(const Op *op) {
    return size_same(list_type_of(op_operand(op, 0)->type).length,
                     list_type_of(op_result(op, 0)->type).length);
}

// An op that would copy a whole buffer is fine once, but on each trip takes quadratic time.
// The exits have no other way.
static bool works_on_buffers(const Decomposition *d, const Op *op) {
    switch (op_code(op)) {
    case OP_LIST_SET:
    case OP_LIST_SCATTER:
        return d->is_for_exit || !op_bool(op, "grow", false) || keeps_length(op);
    case OP_LIST_RESIZE:
        return d->is_for_exit || keeps_length(op) || !is_in_loop(op);
    case OP_LIST_PUSH:
    case OP_VARIANT_ADD:
    case OP_VARIANT_ZEROS:
        return d->is_for_exit || !is_in_loop(op);
    case OP_LIST_NEW:
    case OP_LIST_FROM_TENSOR:
    case OP_LIST_REPEAT:
    case OP_LIST_SELECT:
    case OP_LIST_LENGTH:
    case OP_LIST_SHAPE:
    case OP_LIST_GET:
    case OP_LIST_STACK:
    case OP_LIST_CONCAT:
        return true;
    default:
        return false;
    }
}

static void unite_control(Decomposition *d, const Op *op) {
    bool is_scan = op_code(op) == OP_SCAN;
    int carried = is_scan ? (int)op_int(op, "carried", 0) : op_is_loop(op) ? op->operand_count : 0;
    for (int region = 0; region < op->region_count; region++) {
        const Block *block = op_body(op, region);
        for (int i = 0; i < carried; i++) {
            unite(d, op_result(op, i), op_operand(op, i));
            unite(d, op_result(op, i), block->arguments.at[is_scan + i]);
        }
        for (size_t i = (size_t)is_scan + carried; i < block->arguments.count; i++) {
            keep_dynamic(d, block->arguments.at[i]);
        }
        bool is_test = op_code(op) == OP_WHILE && region == 0;
        for (int i = 0; !is_test && i < op->result_count; i++) {
            unite(d, op_result(op, i), op_operand(block->last, i));
            if (is_scan && i >= carried) {
                keep_dynamic(d, op_result(op, i));
            }
        }
    }
}

static Status find_families(Op *op, void *context) {
    Decomposition *d = context;
    if (op->region_count) {
        unite_control(d, op);
    } else if (op_code(op) != OP_YIELD && op_code(op) != OP_RETURN) {
        bool works = works_on_buffers(d, op);
        bool gives_element = op_code(op) == OP_LIST_GET || op_code(op) == OP_LIST_STACK ||
                             op_code(op) == OP_LIST_CONCAT;
        for (int i = 0; i < op->operand_count; i++) {
            bool is_list = works && !makes_list(op) && (i == 0 || op_code(op) == OP_VARIANT_ADD);
            if (!is_list) {
                keep_dynamic(d, op_operand(op, i));
            } else if (!gives_element) {
                unite(d, op_operand(op, i), op_result(op, 0));
            }
        }
        for (int i = 0; i < op->result_count; i++) {
            if (!works || gives_element) {
                keep_dynamic(d, op_result(op, i));
            } else if (value_dtype(op_result(op, i)) == DT_VARIANT) {
                family_of(d, op_result(op, i));
            }
        }
    }
    return OK;
}

// The type of the elements, if the value is a list that becomes a buffer; else NULL.
static const Type *buffer_element(Decomposition *d, const Value *value) {
    if (value_dtype(value) != DT_VARIANT) {
        return NULL;
    }
    const Family *family = family_of(d, value);
    const Type *element = list_type_of(family->type).element;
    if (family->stays_dynamic || !element || element->dtype > DT_STRING ||
        element->shape.rank == RANK_UNKNOWN || element->shape.rank == MAX_RANK) {
        return NULL;
    }
    for (int axis = 0; axis < element->shape.rank; axis++) {
        if (element->shape.dims[axis] == SIZE_UNKNOWN) {
            return NULL;
        }
    }
    return element;
}

// A new list's buffer needs the sizes of elements that come later, so it is made as late as can be.
static void sink_to_user(Op *op) {
    if (value_has_one_use(op_result(op, 0))) {
        Op *user = op_result(op, 0)->uses->op;
        while (user->block != op->block) {
            user = op_parent(user);
        }
        op_insert(op, op->block, user);
    }
}

static Status check_new_list(Op *op, void *context) {
    Decomposition *d = context;
    const Type *element = op_code(op) == OP_LIST_NEW ? buffer_element(d, op_result(op, 0)) : NULL;
    if (element) {
        Dims dims;
        Builder b = builder_before(op);
        family_of(d, op_result(op, 0))->stays_dynamic = !build_dims_of(&b, &element->shape, &dims);
    }
    return OK;
}

static void sink_new_lists(Block *block) {
    FOR_EACH_OP_REVERSED (op, block) {
        for (int region = 0; region < op->region_count; region++) {
            sink_new_lists(op_body(op, region));
        }
        if (op_code(op) == OP_LIST_NEW || op_code(op) == OP_LIST_RESIZE) {
            sink_to_user(op);
        }
    }
}

static void retype(Decomposition *d, Value *value) {
    const Type *element = buffer_element(d, value);
    if (element) {
        Module *module = d->module;
        Size length = list_type_of(value->type).length;
        length = length == SIZE_UNKNOWN ? size_new_dimension(module->symbols) : length;
        value->type =
            type_with_shape(module->arena, element, shape_stacked(length, &element->shape));
    }
}

static void rewrite_op(Decomposition *d, Op *op) {
    Builder b = builder_before(op);
    const Type *element = makes_list(op) ? buffer_element(d, op_result(op, 0)) : NULL;
    if (makes_list(op) ? !element : value_dtype(op_operand(op, 0)) == DT_VARIANT) {
        return;
    }
    d->changed = true;
    op_replace(op, build_on_buffers(&b, op, element));
}

static void rewrite_block(Decomposition *d, Block *block) {
    for (size_t i = 0; i < block->arguments.count; i++) {
        retype(d, block->arguments.at[i]);
    }
    FOR_EACH_OP (op, block) {
        for (int region = 0; region < op->region_count; region++) {
            rewrite_block(d, op_body(op, region));
        }
        for (int i = 0; op->region_count && i < op->result_count; i++) {
            retype(d, op_result(op, i));
        }
        bool changes_list = op_code(op) == OP_LIST_SET || op_code(op) == OP_LIST_SCATTER ||
                            op_code(op) == OP_LIST_RESIZE;
        if (changes_list || works_on_buffers(d, op)) {
            rewrite_op(d, op);
        }
    }
}

// An argument's type does not tell a list from an optional, but its uses do.
static void find_argument_family(Decomposition *d, const Value *argument) {
    bool is_list = false;
    FOR_EACH_USE (use, argument) {
        OpCode code = op_code(use->op);
        is_list |= op_is_loop(use->op) || (works_on_buffers(d, use->op) && code != OP_VARIANT_ADD &&
                                           code != OP_VARIANT_ZEROS);
    }
    if (is_list && value_dtype(argument) == DT_VARIANT) {
        family_of(d, argument)->type = type_as_list(d->module->arena, argument->type);
    } else {
        keep_dynamic(d, argument);
    }
}

static bool stacks_unlike_rows(const Op *op) {
    const Type *element =
        op_code(op) == OP_LIST_STACK ? list_type_of(op_operand(op, 0)->type).element : NULL;
    for (int axis = 0; element && axis < element->shape.rank; axis++) {
        if (element->shape.dims[axis] == SIZE_UNKNOWN) {
            return true;
        }
    }
    return false;
}

static Status decompose_lists(PassContext *context, Op *function) {
    Block *body = function->regions[0].first;
    // An exit would have to refuse such a list.
    if (context->machine->has_fixed_memory &&
        ops_find(context->scratch, function, stacks_unlike_rows).count &&
        tie_batches(context->scratch, function)) {
        TRY(lower_function(context, function));
    }
    Decomposition d = {context->module,
                       context->scratch,
                       {.arena = context->scratch},
                       context->machine->has_fixed_memory};
    for (size_t i = 0; body && i < body->arguments.count; i++) {
        find_argument_family(&d, body->arguments.at[i]);
    }
    TRY(op_walk(function, find_families, &d));
    if (!body || d.families.entries.count == 0) {
        return OK;
    }
    sink_new_lists(body);
    TRY(op_walk(function, check_new_list, &d));
    rewrite_block(&d, body);
    remove_dead_ops(body);
    return d.changed ? lower_function(context, function) : OK;
}

const Pass decompose_lists_pass = {"decompose-lists",
                                   "turn lists whose elements have one shape into tensors",
                                   .on_function = decompose_lists};

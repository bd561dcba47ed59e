// Checked reading of ops and values, and walks over them.
#include "ir/ir.h"

_Noreturn static void malformed(const Op *op, const char *part, int index) {
    status_unwind(fail(RN_INVALID_MODEL, "%s has no %s %d", op->name->text, part, index));
}

Value *op_operand(const Op *op, int index) {
    if (index < 0 || index >= op->operand_count || !op->operands[index].value) {
        malformed(op, "operand", index);
    }
    return op->operands[index].value;
}

Value *op_result(const Op *op, int index) {
    if (index < 0 || index >= op->result_count) {
        malformed(op, "result", index);
    }
    return &op->results[index];
}

Values op_operands(const Op *op, int first) {
    if (first < 0 || first > op->operand_count) {
        malformed(op, "operand", first - 1);
    }
    Value **values = NEW_ARRAY(op->module->arena, Value *, op->operand_count - first);
    for (int i = first; i < op->operand_count; i++) {
        values[i - first] = op->operands[i].value;
    }
    return (Values){values, op->operand_count - first};
}

Values op_results(const Op *op) {
    Value **values = NEW_ARRAY(op->module->arena, Value *, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        values[i] = &op->results[i];
    }
    return (Values){values, op->result_count};
}

Block *op_body(const Op *op, int region) {
    if (region < 0 || region >= op->region_count || !op->regions[region].first) {
        malformed(op, "region", region);
    }
    return op->regions[region].first;
}

Op *op_parent(const Op *op) {
    return op->block && op->block->region ? op->block->region->op : NULL;
}

bool op_is_inside(const Op *op, const Op *ancestor) {
    do {
        op = op_parent(op);
    } while (op && op != ancestor);
    return op != NULL;
}

const char *op_label(const Op *op) {
    return op->location.name ? op->location.name : op->name->text;
}

const Attr *op_attr(const Op *op, const char *name) {
    return attrs_find(op->attrs, name);
}

_Noreturn static void bad_attr(const Op *op, const char *name, const char *fault) {
    status_unwind(fail(RN_INVALID_MODEL, "attribute \"%s\" of %s %s", name, op->name->text, fault));
}

static const Attr *of_kind(const Op *op, const char *name, const Attr *attr, AttrKind kind) {
    if (attr->kind != kind) {
        bad_attr(op, name, "has the wrong type");
    }
    return attr;
}

const Attr *op_require_attr(const Op *op, const char *name, AttrKind kind) {
    const Attr *attr = op_attr(op, name);
    if (!attr) {
        bad_attr(op, name, "is missing");
    }
    return of_kind(op, name, attr, kind);
}

static int64_t integer_of(const Op *op, const char *name, const Attr *attr) {
    return attr->kind == ATTR_BOOL ? attr->integer : of_kind(op, name, attr, ATTR_INT)->integer;
}

int64_t op_int(const Op *op, const char *name, int64_t fallback) {
    const Attr *attr = op_attr(op, name);
    return attr ? integer_of(op, name, attr) : fallback;
}

double op_float(const Op *op, const char *name, double fallback) {
    const Attr *attr = op_attr(op, name);
    if (!attr) {
        return fallback;
    }
    return attr->kind == ATTR_FLOAT ? attr->real : (double)integer_of(op, name, attr);
}

bool op_bool(const Op *op, const char *name, bool fallback) {
    const Attr *attr = op_attr(op, name);
    return attr ? attr->kind == ATTR_UNIT || integer_of(op, name, attr) != 0 : fallback;
}

String op_string(const Op *op, const char *name, const char *fallback) {
    const Attr *attr = op_attr(op, name);
    if (!attr) {
        return fallback ? string_from(fallback) : (String){0};
    }
    return attr->kind == ATTR_SYMBOL ? attr->string : of_kind(op, name, attr, ATTR_STRING)->string;
}

DType op_dtype(const Op *op, const char *name, DType fallback) {
    const Attr *attr = op_attr(op, name);
    return attr ? of_kind(op, name, attr, ATTR_TYPE)->type->dtype : fallback;
}

int op_choice(const Op *op, const char *name, const char *const *choices, int fallback) {
    String chosen = op_string(op, name, NULL);
    if (!chosen.data) {
        return fallback;
    }
    for (int i = 0; choices[i]; i++) {
        if (string_is(chosen, choices[i])) {
            return i;
        }
    }
    status_unwind(fail(RN_UNSUPPORTED, "%s does not support %s = \"%.*s\"", op->name->text, name,
                       STRING_ARGS(chosen)));
}

Ints op_ints(const Op *op, const char *name) {
    Ints ints = {0};
    const Attr *attr = op_attr(op, name);
    if (!attr) {
        return ints;
    }
    Constant *constant = attr->kind == ATTR_CONSTANT ? attr->constant : NULL;
    size_t count = constant ? (size_t)constant_count(constant)
                            : of_kind(op, name, attr, ATTR_ARRAY)->array.count;
    if (count > COUNT_OF(ints.at)) {
        bad_attr(op, name, "is too long");
    }
    for (size_t i = 0; i < count; i++) {
        ints.at[ints.count++] =
            constant ? element_get_int(constant->type->dtype, constant_data(constant), i)
                     : integer_of(op, name, attr->array.at[i]);
    }
    return ints;
}

Size value_size(const Value *value, int axis) {
    int rank = value_rank(value);
    if (axis < -rank || axis >= rank) {
        status_unwind(
            fail(RN_INVALID_ARGUMENT, "%s has no axis %d", describe_type(value->type).text, axis));
    }
    return value->type->shape.dims[axis < 0 ? axis + rank : axis];
}

bool same_shape(const Value *a, const Value *b) {
    bool same = value_rank(a) == value_rank(b) && value_rank(a) != RANK_UNKNOWN;
    for (int axis = 0; same && a != b && axis < value_rank(a); axis++) {
        same = size_same(value_size(a, axis), value_size(b, axis));
    }
    return same;
}

Block *value_block(const Value *value) {
    return value->op ? value->op->block : value->block;
}

Constant *value_constant(const Value *value) {
    const Op *op = value_op(value, OP_CONST);
    return op ? op_require_attr(op, "value", ATTR_CONSTANT)->constant : NULL;
}

Status op_walk(Op *root, Status (*visit)(Op *op, void *context), void *context) {
    for (int i = 0; i < root->region_count; i++) {
        for (Block *block = root->regions[i].first; block; block = block->next) {
            FOR_EACH_OP (op, block) {
                TRY(op->region_count ? op_walk(op, visit, context) : OK);
                TRY(visit(op, context));
            }
        }
    }
    return OK;
}

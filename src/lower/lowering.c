// Finding and applying lowerings.
#include "lower/lowering.h"

#define FAMILY(table) extern const Lowering table[];
#include "lowering_families.def"
#undef FAMILY

static const Lowering *const families[] = {
#define FAMILY(table) table,
#include "lowering_families.def"
#undef FAMILY
    NULL,
};

static const Lowering no_lowering = {0};

static const Lowering *search(const char *name) {
    // All rows have at least this much before the letter that tells most of them apart.
    enum { DIALECT = sizeof "tf." - 1 };
    char first = strlen(name) > DIALECT ? name[DIALECT] : '\0';
    for (const Lowering *const *family = families; *family; family++) {
        for (const Lowering *row = *family; row->name; row++) {
            if (row->name[DIALECT] == first && strcmp(row->name, name) == 0) {
                return row;
            }
        }
    }
    return &no_lowering;
}

const Lowering *lowering_find(const Op *op) {
    if (!op->name->lowering) {
        op->name->lowering = search(op->name->text);
    }
    return op->name->lowering == &no_lowering ? NULL : op->name->lowering;
}

const Lowering *lowering_at(size_t index) {
    for (const Lowering *const *family = families; *family; family++) {
        for (const Lowering *row = *family; row->name; row++) {
            if (index-- == 0) {
                return row;
            }
        }
    }
    return NULL;
}

// A lowering writes all of its op's usual results, however few a damaged model declares.
enum { SPARE_RESULTS = 16 };

Values lowering_apply(Builder *b, const Op *op) {
    const Lowering *row = lowering_find(op);
    if (!row) {
        build_fail(b, RN_UNSUPPORTED, "%s is not supported", op->name->text);
    }
    if (row->refusal) {
        build_fail(b, RN_UNSUPPORTED, "%s is refused: it %s", op->name->text, row->refusal);
    }
    if (row->host) {
        return build_op(b, row->host, op_operands(op, 0), op->attrs, op->result_count);
    }
    if (row->one) {
        Value **result = NEW(b->arena, Value *);
        *result = row->one(b, op);
        return (Values){result, 1};
    }
    Value **results = NEW_ARRAY(b->arena, Value *, op->result_count + SPARE_RESULTS);
    row->many(b, op, results);
    return (Values){results, op->result_count};
}

Values lowering_build(Builder *b, const char *name, Values operands, AttrList attrs,
                      const Type *const *result_types, int result_count) {
    static const Type untyped = {TYPE_TENSOR, DT_NONE, {.rank = RANK_UNKNOWN}};
    Op *op = op_create(b->module, &(OpSpec){module_name(b->module, string_from(name)), b->location,
                                            operands, result_types, result_count, attrs});
    for (int i = 0; !result_types && i < result_count; i++) {
        op->results[i].type = &untyped;
    }
    op_erase(op); // it is only read, and must not count as a use
    return lowering_apply(b, op);
}

// Walks over the symbols in attributes.
#include "ir/symbols.h"

typedef struct Search {
    SymbolVisitor *visit;
    void *context;
} Search;

static void search_attr(const Search *search, const Attr *attr) {
    if (attr->kind == ATTR_SYMBOL) {
        search->visit(attr, search->context);
    }
    for (size_t i = 0; attr->kind == ATTR_ARRAY && i < attr->array.count; i++) {
        search_attr(search, attr->array.at[i]);
    }
}

void symbols_among(AttrList attrs, SymbolVisitor *visit, void *context) {
    for (size_t i = 0; i < attrs.count; i++) {
        search_attr(&(Search){visit, context}, attrs.at[i].value);
    }
}

static Status search_op(Op *op, void *context) {
    const Search *search = context;
    symbols_among(op->attrs, search->visit, search->context);
    return OK;
}

void symbols_inside(Op *root, SymbolVisitor *visit, void *context) {
    status_unwind_if(op_walk(root, search_op, &(Search){visit, context}));
}

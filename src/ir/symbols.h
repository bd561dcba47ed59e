// Finding the functions and globals that attributes name.
#pragma once

#include "ir/ir.h"

typedef void SymbolVisitor(const Attr *symbol, void *context);

// Visits each ATTR_SYMBOL in the list, also inside arrays.
void symbols_among(AttrList attrs, SymbolVisitor *visit, void *context);
// The same for the attributes of every op inside `root`.
void symbols_inside(Op *root, SymbolVisitor *visit, void *context);

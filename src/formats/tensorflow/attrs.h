// The attributes of nodes, in the conventions of TensorFlow's MLIR dialect.
#pragma once

#include "formats/tensorflow/model.pb-c.h"
#include "ir/ir.h"
#include "proto/tensor.h"

// NULL where absent.
const Tf__AttrValue *node_def_attr(const Tf__NodeDef *def, String name);
// Faults unwind.
const Attr *attr_from_proto(Arena *arena, const Tf__AttrValue *value, const File *file);
// The op and the attributes of one encoded NodeDef.
MUST_CHECK Status node_def_decode(Module *module, String bytes, OpName **name, AttrList *attrs);

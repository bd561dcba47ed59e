// Decoding NodeDefs. The nodes of a graph repeat a few attributes many times, so each distinct one
// is decoded once, and becomes an Attr once.
#pragma once

#include "formats/tensorflow/model.pb-c.h"
#include "ir/ir.h"
#include "proto/tensor.h"

// Start with {.arena = arena}, which also takes what is decoded.
typedef Table NodeDecoder;

MUST_CHECK Status node_def_read(NodeDecoder *decoder, String bytes, const Tf__NodeDef **def);
// The attributes of a node that node_def_read() gave, except hints, which begin with an underscore.
// All nodes of a decoder must go to one arena. The list itself lies in `scratch`. Faults unwind.
AttrList node_def_attrs(Arena *arena, Arena *scratch, const Tf__NodeDef *def, const File *file);

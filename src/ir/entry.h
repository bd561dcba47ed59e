// How a module says what can be called. Every reader leaves these attributes, and passes keep them.
#pragma once

#include "ir/ir.h"

// On a function that is a signature: its key, and a name for each argument and each result.
#define ENTRY_KEY "rn.signature"
#define ENTRY_INPUTS "rn.inputs"
#define ENTRY_OUTPUTS "rn.outputs"
// Optional: the names of the same tensors in the graph, by which printed text can be fed too.
#define ENTRY_INPUT_TENSORS "rn.input_tensors"
#define ENTRY_OUTPUT_TENSORS "rn.output_tensors"
// A unit attribute on a function without arguments that runs once, at load, in module order. The
// variables and tables that it leaves are the state "as it was after loading".
#define ENTRY_INITIALIZER "rn.initializer"
// On a signature that cannot be imported or tidied, in place of a body that works: the message.
// It fails alone, when somebody asks for it.
#define ENTRY_FAULT "rn.fault"
// On the module: an array of class labels.
#define MODULE_LABELS "rn.labels"
// A unit attribute on the module: the options' shapes may override sizes that inputs declare.
#define MODULE_RESIZABLE "rn.resizable"

// Empties the function, and gives it the fault's message as ENTRY_FAULT. Takes the status, which
// may be OK. Returns it instead if it is RN_EXHAUSTED or RN_IO_ERROR, which end the whole load.
MUST_CHECK Status entry_keep_fault(Op *function, Status status);
// That fault with its code and message, or OK if the function has none.
MUST_CHECK Status entry_fault(const Op *function);

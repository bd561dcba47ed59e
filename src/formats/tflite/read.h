// Reading .tflite files.
//
// An operator becomes the op of LiteRT's MLIR dialect, with these exceptions. Constants are
// `rn.const`. Variables and variable tensors are `rn.global`, with reads and writes. WHILE and IF
// are `tf.WhileRegion` and `tf.IfRegion`, calls are inlined, and CALL_ONCE makes an initializer.
// Tables and Flex ops are `tf.*` ops. A custom op is `tfl.custom.<its name>`.
// Results have unknown ranks, since the shapes in a file go stale when an input is resized.
#pragma once

#include "formats/format.h"

// Whether a file that begins with these bytes claims to be a .tflite model.
bool tflite_recognise(String head);
// As format_read(). The options name tensors of the first subgraph; "#7" is the one of that index.
MUST_CHECK Status tflite_read(const Source *source, const File *file, Module *module);

// TensorFlow's checkpoints: an index, and shards of data.
#pragma once

#include "formats/tensorflow/folder.h"
#include "ir/constant.h"

typedef struct Checkpoint Checkpoint;

#define CHECKPOINT_PREFIX "variables/variables"
#define CHECKPOINT_INDEX CHECKPOINT_PREFIX ".index"

// Reads a SavedModel's index. The arena and the folder must outlive the constants' recipes.
MUST_CHECK Status checkpoint_open(Arena *arena, Folder *folder, Checkpoint **checkpoint);
bool checkpoint_has(const Checkpoint *checkpoint, String key);
// A constant in `arena` that reads its bytes, and checks their checksum, when they are needed.
// `slice` is empty for the whole tensor, or as RestoreV2 takes it: "10 4 0,5:-".
MUST_CHECK Status checkpoint_read(Checkpoint *checkpoint, Arena *arena, String key, String slice,
                                  Constant **constant);

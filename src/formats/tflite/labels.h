// Class labels, from the metadata and the zip archive at the end of a .tflite file.
#pragma once

#include "formats/tflite/flatbuffer.h"
#include "ir/entry.h"

// Sets MODULE_LABELS, if the file has any. A model needs no labels, so damaged ones are left out.
void tflite_read_labels(Arena *scratch, const File *file, FlatTable model, Module *module);

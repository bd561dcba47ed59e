// Giving a SavedModel's variables and tables their saved values.
#pragma once

#include "formats/tensorflow/folder.h"
#include "formats/tensorflow/import.h"

// Call after the signatures are imported. The saver's restore op becomes an initializer that
// assigns constants. A variable that it misses is found through the object graph, or by its name,
// and becomes an `rn.global`. `saver` and `objects` are encoded, and may be empty.
MUST_CHECK Status restore_variables(Importer *importer, Folder *folder, String saver,
                                    String objects);

// The importer's core: from edges of one graph to the body of a function.
#pragma once

#include "formats/tensorflow/import.h"

typedef struct Body {
    Graph *graph;
    Op *function;
    Edges feeds, fetches;
    const Cut *cut; // NULL for a function of the library
} Body;

// Placeholders that the cut feeds by itself are added to `feeds`. Faults may unwind.
MUST_CHECK Status translate_body(Importer *importer, Body *body);

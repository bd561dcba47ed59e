// The table of ops' traits.
#include "formats/tensorflow/op_traits.h"

#include <stdlib.h>

enum { STATEFUL = TRAIT_STATEFUL, TAKES_REF = TRAIT_TAKES_REF, GIVES_REF = TRAIT_GIVES_REF };

static const OpTraits traits[] = {
#define ROW(name, flags, outputs, sources) {#name, flags, outputs, sources},
#include "formats/tensorflow/op_traits.def"
#undef ROW
};

static int compare(const void *name, const void *row) {
    return strcmp(name, ((const OpTraits *)row)->name);
}

const OpTraits *op_traits_find(const char *name) {
    return bsearch(name, traits, COUNT_OF(traits), sizeof traits[0], compare);
}

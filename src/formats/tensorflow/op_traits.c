// The table of ops' traits.
#include "formats/tensorflow/op_traits.h"

#include <stdlib.h>

enum { STATEFUL = TRAIT_STATEFUL, TAKES_REF = TRAIT_TAKES_REF, GIVES_REF = TRAIT_GIVES_REF };

static const OpTraits traits[] = {
#define ROW(name, flags, outputs, sources) {#name, flags, outputs, sources},
#define USUAL(name)
#include "formats/tensorflow/op_traits.def"
#undef USUAL
#undef ROW
};

static const char *const usual_ops[] = {
#define ROW(name, flags, outputs, sources)
#define USUAL(name) #name,
#include "formats/tensorflow/op_traits.def"
#undef USUAL
#undef ROW
};

// A row of either table starts with its name.
static int compare(const void *name, const void *row) {
    return strcmp(name, *(const char *const *)row);
}

const OpTraits *op_traits_find(const char *name) {
    return bsearch(name, traits, COUNT_OF(traits), sizeof traits[0], compare);
}

bool op_is_usual(const char *name) {
    return bsearch(name, usual_ops, COUNT_OF(usual_ops), sizeof usual_ops[0], compare) != NULL;
}

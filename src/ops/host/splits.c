// The row splits of ragged tensors.
#include "ops/host/splits.h"

const int64_t **operand_nested_splits(Evaluation *e, int levels) {
    const int64_t **splits = NEW_ARRAY(e->scratch, const int64_t *, (size_t)levels);
    for (int i = 0; i < levels; i++) {
        splits[i] = operand_splits(e, i, operand_dim(e, i + 1, 0) - (i + 1 < levels));
    }
    return splits;
}

int64_t splits_widest(const int64_t *splits, int64_t count) {
    int64_t widest = 0;
    for (int64_t i = 1; i < count; i++) {
        widest = int_max(widest, splits[i] - splits[i - 1]);
    }
    return widest;
}

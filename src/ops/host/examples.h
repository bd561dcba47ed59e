// parse_features(serialized, defaults...) {sequence, keys, layouts, types, split_types, shapes,
// optional}: the features of each tf.Example in a vector, or with `sequence` the feature lists of
// each tf.SequenceExample. Each list has an entry for each feature. Without `sequence` there is one
// default for each dense feature; with it, `optional` tells whether a dense one may be missing.
#pragma once

#include <stdbool.h>

// The results of a feature, which follow those of the one before it:
typedef enum FeatureLayout {
    FEATURE_SPARSE, // indices, values, shape
    FEATURE_DENSE,  // values; for a sequence also lengths
    FEATURE_RAGGED, // values, splits; for a sequence values, outer splits, inner splits
} FeatureLayout;

static inline int feature_result_count(FeatureLayout layout, bool sequence) {
    return layout == FEATURE_SPARSE ? 3 : (layout == FEATURE_RAGGED ? 2 : 1) + sequence;
}

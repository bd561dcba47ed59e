// RE2, for C. Nothing here unwinds or throws.
#pragma once

#include "runnel.h"

#ifdef __cplusplus
extern "C" {
#endif

// Any number of threads may use one.
typedef struct Pattern Pattern;

// Whether another version of RE2, such as TensorFlow's, has taken the place of some of its symbols.
// Nothing below may be called then.
bool pattern_library_is_mixed(void);

// NULL when out of memory.
Pattern *pattern_compile(rn_string source);
// NULL for a valid pattern.
const char *pattern_error(const Pattern *pattern);
void pattern_free(void *pattern);

// These give 1 for a match, 0 for none, and -1 when out of memory.
int pattern_matches(const Pattern *pattern, rn_string text);
// At least as many as a global replacement would find. SIZE_MAX when out of memory.
size_t pattern_count(const Pattern *pattern, rn_string text);
// After a match `*result` is the new text, which the caller frees with free().
int pattern_replace(const Pattern *pattern, rn_string text, rn_string rewrite, bool all,
                    rn_string *result);

#ifdef __cplusplus
}
#endif

// VEC_BEGIN and VEC_END, for GCC and for Clang. VEC_BEGIN_FOR("features") opens a stretch of code
// that needs more than the back's own VEC_TARGET.
#pragma once

#define VEC_PRAGMA(...) _Pragma(#__VA_ARGS__)

#if defined(__clang__)
#define VEC_BEGIN_WITH(what)                                                                       \
    VEC_PRAGMA(STDC FP_CONTRACT OFF)                                                               \
    VEC_PRAGMA(clang attribute push(__attribute__((what)), apply_to = function))
#define VEC_BEGIN_FOR(features) VEC_BEGIN_WITH(target(features))
#define VEC_BEGIN_PLAIN VEC_BEGIN_WITH(annotate("kernel"))
#define VEC_END VEC_PRAGMA(clang attribute pop)
#else
// clang-format off
#define VEC_BEGIN_PLAIN VEC_PRAGMA(GCC push_options) VEC_PRAGMA(GCC optimize("fp-contract=off"))
// clang-format on
#define VEC_BEGIN_FOR(features) VEC_BEGIN_PLAIN VEC_PRAGMA(GCC target(features))
#define VEC_END VEC_PRAGMA(GCC pop_options)
#endif

#if defined(VEC_TARGET)
#define VEC_BEGIN VEC_BEGIN_FOR(VEC_TARGET)
#else
#define VEC_BEGIN VEC_BEGIN_PLAIN
#endif

// Vectors wider than the target's pass only between inline functions, so no ABI is at stake.
#pragma GCC diagnostic ignored "-Wpsabi"

// Pin a value to a register here, so that the compiler neither loads it again for each use nor
// replaces a running address with more offsets than it has registers for.
#define VEC_KEEP_SCALAR(x) __asm__("" : "+r"(x))
#if defined(VEC_X86)
#define VEC_KEEP(x) __asm__("" : "+v"(x))
#else
#define VEC_KEEP(x) (void)(x)
#endif

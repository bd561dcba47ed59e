// What code for AVX-512 is compiled with.
#pragma once

#include <immintrin.h>

#define VEC_AVX512
#define VEC_X86
#define VEC_TARGET "avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,f16c"
#define VEC_MASK __mmask16

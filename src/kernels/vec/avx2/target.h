// What code for AVX2 is compiled with.
#pragma once

#define VEC_AVX2
#define VEC_X86
#define VEC_TARGET "avx2,fma,f16c"

// Portable code needs nothing beyond the target's baseline. With VEC_STAND_IN, it packs weights for
// another back: with that one's lanes, registers and rounding.
#pragma once

// With AVX-512's lanes, to test its tiles and tails anywhere.
#if VEC_LANES == 16 && !defined(VEC_STAND_IN)
#define VEC_PORTABLE16
#endif

// The accumulator machine: runs a program of steps over blocks that stay in vector registers.
#include "kernels/map/functions.h"
#include "kernels/map/narrow.h"
#include "kernels/map/walk.h"

VEC_BEGIN

// Half of AVX2's registers; the rest serve as temporaries.
enum { MAP_VECTORS = 8 };

VEC_INLINE Vec map_bool(VecMask mask) {
    return (Vec)vec_int_select(mask, vec_int_splat(1), vec_int_splat(0));
}

VEC_INLINE Vec map_not(Vec truth) {
    return (Vec)((VecInt)truth ^ 1);
}

VEC_INLINE VecMask map_is_zero(Vec x) {
    return vec_int_equal((VecInt)x, vec_int_splat(0));
}

// What int32 does not hold becomes its least value on every processor.
VEC_INLINE Vec map_to_int(Vec x) {
    VecMask fits = vec_less(vec_abs(x), vec_splat(0x1p31f));
    return (Vec)vec_truncate_to_int(vec_select(fits, x, vec_splat(-0x1p31f)));
}

VEC_INLINE VecInt map_shift(Vec count, int32_t most) {
    return vec_int_min(vec_int_max((VecInt)count, vec_int_splat(0)), vec_int_splat(most));
}

VEC_INLINE VecUint map_count_ones(VecUint x) {
    x -= x >> 1 & 0x55555555u;
    x = (x & 0x33333333u) + (x >> 2 & 0x33333333u);
    return ((x + (x >> 4)) & 0x0f0f0f0fu) * 0x01010101u >> 24;
}

// In each of these, `x` is a vector of the accumulator.
#define MAP_APPLY(opcode, expression)                                                              \
    case opcode:                                                                                   \
        VEC_ROLLED                                                                                 \
        for (ptrdiff_t v = 0; v * VEC_LANES < count; v++) {                                        \
            Vec x = vec_load(from + v * VEC_LANES);                                                \
            vec_store(to + v * VEC_LANES, (Vec)(expression));                                      \
        }                                                                                          \
        break
#define MAP_OTHER                                                                                  \
    vec_load_up_to(other + v % 4 * slot->step + v / 4 * slot->leap, count - v * VEC_LANES)

// The long functions loop over whole vectors in memory, so that they have all registers to
// themselves. A second operand is the slot's, from element `at`.
static __attribute__((noinline)) void map_function(const MapStep *op, float *to, const float *from,
                                                   ptrdiff_t count, const MapSlot *slot,
                                                   ptrdiff_t at) {
    const float *other = (const float *)slot->data + (at & slot->moves);
    switch ((MapOpcode)op->opcode) {
        MAP_APPLY(MAP_INT_NEG, -(VecUint)x);
        MAP_APPLY(MAP_INT_ABS, vec_int_max((VecInt)x, (VecInt) - (VecUint)x));
        MAP_APPLY(MAP_INT_SIGN, vec_int_min((VecInt)x, vec_int_splat(1)) | (VecInt)x >> 31);
        MAP_APPLY(MAP_SIGN, vec_sign(x));
        MAP_APPLY(MAP_FLOOR, vec_floor(x));
        MAP_APPLY(MAP_CEIL, vec_ceil(x));
        MAP_APPLY(MAP_ROUND, vec_round(x));
        MAP_APPLY(MAP_SQRT, vec_sqrt(x));
        MAP_APPLY(MAP_RSQRT, 1 / vec_sqrt(x));
        MAP_APPLY(MAP_EXP, vec_exp(x));
        MAP_APPLY(MAP_EXPM1, vec_expm1(x));
        MAP_APPLY(MAP_LOG, vec_log(x));
        MAP_APPLY(MAP_LOG1P, vec_log1p(x));
        MAP_APPLY(MAP_SIN, vec_sin(x));
        MAP_APPLY(MAP_COS, vec_cos(x));
        MAP_APPLY(MAP_TAN, vec_tan(x));
        MAP_APPLY(MAP_ASIN, vec_asin(x));
        MAP_APPLY(MAP_ACOS, vec_acos(x));
        MAP_APPLY(MAP_ATAN, vec_atan2(x, vec_splat(1)));
        MAP_APPLY(MAP_SINH, vec_hyperbolic(x, true));
        MAP_APPLY(MAP_COSH, vec_hyperbolic(x, false));
        MAP_APPLY(MAP_ASINH, vec_asinh(x));
        MAP_APPLY(MAP_ACOSH, vec_acosh(x));
        MAP_APPLY(MAP_ATANH, vec_atanh(x));
        MAP_APPLY(MAP_ERF, vec_erf(x));
        MAP_APPLY(MAP_ERFC, vec_erfc(x));
        MAP_APPLY(MAP_NDTRI, vec_ndtri(x));
        MAP_APPLY(MAP_DIGAMMA, vec_digamma(x));
        MAP_APPLY(MAP_LGAMMA, vec_lgamma(x));
        MAP_APPLY(MAP_SOFTPLUS, vec_softplus(x));
        MAP_APPLY(MAP_SWISH, vec_swish(x));
        MAP_APPLY(MAP_HARD_SWISH, vec_hard_swish(x));
        MAP_APPLY(MAP_GELU, vec_gelu(x));
        MAP_APPLY(MAP_GELU_TANH, vec_gelu_tanh(x));
        MAP_APPLY(MAP_POW, vec_pow(x, MAP_OTHER));
        MAP_APPLY(MAP_ATAN2, vec_atan2(x, MAP_OTHER));
        MAP_APPLY(MAP_REM, vec_remainder(x, MAP_OTHER));
        MAP_APPLY(MAP_FLOOR_MOD, vec_floor_mod(x, MAP_OTHER));
        MAP_APPLY(MAP_FLOOR_DIV, vec_floor(x / MAP_OTHER));
        MAP_APPLY(MAP_SHIFT_LEFT, (VecUint)x << (VecUint)map_shift(MAP_OTHER, op->b));
        MAP_APPLY(MAP_SHIFT_RIGHT, (VecInt)x >> map_shift(MAP_OTHER, op->b));
        MAP_APPLY(MAP_POPCOUNT, map_count_ones((VecUint)x << (31 - op->b)));
    default:
        break;
    }
}

#define MAP_EACH(statement)                                                                        \
    VEC_UNROLL                                                                                     \
    for (int v = 0; v < vectors; v++) {                                                            \
        if (v == 0 || v * VEC_LANES < count) {                                                     \
            statement;                                                                             \
        }                                                                                          \
    }
#define MAP_STEP(opcode, expression)                                                               \
    case opcode:                                                                                   \
        MAP_EACH(x[v] = (Vec)(expression))                                                         \
        break
#define MAP_OFFSET(slot)                                                                           \
    ((at & (slot).moves) + (ptrdiff_t)(v % 4) * (slot).step + (ptrdiff_t)(v / 4) * (slot).leap)
#define MAP_PLACE(slot) ((float *)(slot).data + MAP_OFFSET(slot))
#define MAP_NARROW(size) (a.data + MAP_OFFSET(a) * (size))
#define MAP_LEFT (count - v * VEC_LANES)
// Scratch is read and written in whole vectors, which the processor can forward.
#define MAP_LANES(slot) (MAP_LEFT >= VEC_LANES || !(slot).moves ? VEC_LANES : MAP_LEFT)
#define MAP_A vec_load_up_to(MAP_PLACE(a), MAP_LANES(a))
#define MAP_B vec_load_up_to(MAP_PLACE(slots[step->b]), MAP_LANES(slots[step->b]))

// A step costs more to decode than to run, so the usual first and last, a load and a store of whole
// lanes, are decoded once for all blocks. Their slots have no data where they are not peeled off.
typedef struct MapProgram {
    MapSlot load, store;
    const MapStep *first, *end;
} MapProgram;

VEC_INLINE MapProgram map_program(const MapParams *p, const MapSlot *slots, bool peels) {
    const MapStep *steps = map_steps(p);
    MapProgram program = {.first = steps, .end = steps + p->step_count};
    if (peels && program.first->opcode == MAP_LOAD) {
        program.load = slots[program.first++->a];
    }
    if (peels && program.end[-1].opcode == MAP_STORE) {
        program.store = slots[(--program.end)->a];
    }
    return program;
}

// Runs the program on `count` elements from `at`, which fit in `vectors` vectors.
VEC_INLINE void map_block(MapProgram program, const MapSlot *slots, ptrdiff_t at, int vectors,
                          int count) {
    Vec x[MAP_VECTORS] = {0};
    if (program.load.data) {
        MAP_EACH(x[v] = vec_load(MAP_PLACE(program.load)))
    }
    for (const MapStep *step = program.first; step < program.end; step++) {
        MapSlot a = slots[step->a];
        switch ((MapOpcode)step->opcode) {
            MAP_STEP(MAP_LOAD, MAP_A);
            MAP_STEP(MAP_LOAD_I8, narrow_load(MAP_NARROW(1), 1, true, MAP_LEFT));
            MAP_STEP(MAP_LOAD_U8, narrow_load(MAP_NARROW(1), 1, false, MAP_LEFT));
            MAP_STEP(MAP_LOAD_I16, narrow_load(MAP_NARROW(2), 2, true, MAP_LEFT));
            MAP_STEP(MAP_LOAD_U16, narrow_load(MAP_NARROW(2), 2, false, MAP_LEFT));
            MAP_STEP(MAP_SELECT, vec_select(map_is_zero(x[v]), MAP_B, MAP_A));
            MAP_STEP(MAP_KEEP_IF, vec_select(map_is_zero(MAP_A), MAP_B, x[v]));
            MAP_STEP(MAP_ADD, x[v] + MAP_A);
            MAP_STEP(MAP_SUB, x[v] - MAP_A);
            MAP_STEP(MAP_SUB_FROM, MAP_A - x[v]);
            MAP_STEP(MAP_MUL, x[v] * MAP_A);
            MAP_STEP(MAP_MUL_ADD, x[v] * MAP_A + MAP_B);
            MAP_STEP(MAP_DIV, x[v] / MAP_A);
            MAP_STEP(MAP_DIV_INTO, MAP_A / x[v]);
            MAP_STEP(MAP_MIN, vec_min(MAP_A, x[v]));
            MAP_STEP(MAP_MAX, vec_max(MAP_A, x[v]));
            MAP_STEP(MAP_MIN_NUMBER, vec_min_or_second(MAP_A, x[v]));
            MAP_STEP(MAP_MAX_NUMBER, vec_max_or_second(MAP_A, x[v]));
            MAP_STEP(MAP_CLAMP, vec_clamp(x[v], MAP_A, MAP_B));
            MAP_STEP(MAP_SIGMOID, vec_sigmoid(x[v]));
            MAP_STEP(MAP_TANH, vec_tanh(x[v]));
            MAP_STEP(MAP_EQUAL, map_bool(vec_equal(x[v], MAP_A)));
            MAP_STEP(MAP_NOT_EQUAL, map_not(map_bool(vec_equal(x[v], MAP_A))));
            MAP_STEP(MAP_LESS, map_bool(vec_less(x[v], MAP_A)));
            MAP_STEP(MAP_LESS_EQUAL, map_bool(vec_less_equal(x[v], MAP_A)));
            MAP_STEP(MAP_NEG, -x[v]);
            MAP_STEP(MAP_ABS, vec_abs(x[v]));
            MAP_STEP(MAP_FLOOR, vec_floor(x[v])); // amid the arithmetic of fake quantisation
            MAP_STEP(MAP_TO_INT, map_to_int(x[v]));
            MAP_STEP(MAP_TO_BOOL, map_not(map_bool(vec_equal(x[v], vec_zero()))));
            MAP_STEP(MAP_INT_ADD, (VecUint)x[v] + (VecUint)MAP_A);
            MAP_STEP(MAP_INT_SUB, (VecUint)x[v] - (VecUint)MAP_A);
            MAP_STEP(MAP_INT_MUL, (VecUint)x[v] * (VecUint)MAP_A);
            MAP_STEP(MAP_INT_MIN, vec_int_min((VecInt)x[v], (VecInt)MAP_A));
            MAP_STEP(MAP_INT_MAX, vec_int_max((VecInt)x[v], (VecInt)MAP_A));
            MAP_STEP(MAP_INT_EQUAL, map_bool(vec_int_equal((VecInt)x[v], (VecInt)MAP_A)));
            MAP_STEP(MAP_INT_NOT_EQUAL,
                     map_not(map_bool(vec_int_equal((VecInt)x[v], (VecInt)MAP_A))));
            MAP_STEP(MAP_INT_LESS, map_bool(vec_int_less((VecInt)x[v], (VecInt)MAP_A)));
            MAP_STEP(MAP_INT_LESS_EQUAL,
                     map_not(map_bool(vec_int_less((VecInt)MAP_A, (VecInt)x[v]))));
            MAP_STEP(MAP_AND, (VecInt)x[v] & (VecInt)MAP_A);
            MAP_STEP(MAP_OR, (VecInt)x[v] | (VecInt)MAP_A);
            MAP_STEP(MAP_XOR, (VecInt)x[v] ^ (VecInt)MAP_A);
            MAP_STEP(MAP_INT_NOT, ~(VecInt)x[v]);
            MAP_STEP(MAP_INT_IS_ZERO, map_bool(map_is_zero(x[v])));
            MAP_STEP(MAP_INT_TO_BOOL, map_not(map_bool(map_is_zero(x[v]))));
            MAP_STEP(MAP_INT_TO_FLOAT, vec_from_int((VecInt)x[v]));
            MAP_STEP(MAP_WRAP_SIGNED, (VecInt)((VecUint)x[v] << step->b) >> step->b);
            MAP_STEP(MAP_WRAP_UNSIGNED, (VecUint)x[v] & UINT32_MAX >> step->b);
        case MAP_STORE:
            MAP_EACH(vec_store_up_to(MAP_PLACE(a), x[v], MAP_LANES(a)))
            break;
        case MAP_STORE_8:
            MAP_EACH(narrow_store(MAP_NARROW(1), (VecInt)x[v], 1, MAP_LEFT))
            break;
        case MAP_STORE_16:
            MAP_EACH(narrow_store(MAP_NARROW(2), (VecInt)x[v], 2, MAP_LEFT))
            break;
        default: {
            Vec block[MAP_VECTORS];
            MAP_EACH(block[v] = x[v])
            map_function(step, (float *)block, (float *)block, count, &slots[step->a], at);
            MAP_EACH(x[v] = block[v])
        }
        }
    }
    if (program.store.data) {
        MAP_EACH(vec_store(MAP_PLACE(program.store), x[v]))
    }
}

// Each of these runs blocks from `at` up to `end`, `step` elements apart.
static __attribute__((noinline)) void map_whole_blocks(const MapParams *p, const MapSlot *slots,
                                                       ptrdiff_t at, ptrdiff_t end,
                                                       ptrdiff_t step) {
    for (MapProgram program = map_program(p, slots, true); at < end; at += step) {
        map_block(program, slots, at, MAP_VECTORS, MAP_VECTORS * VEC_LANES);
    }
}

static __attribute__((noinline)) void map_half_blocks(const MapParams *p, const MapSlot *slots,
                                                      ptrdiff_t at, ptrdiff_t end, ptrdiff_t step) {
    for (MapProgram program = map_program(p, slots, false); at < end; at += step) {
        map_block(program, slots, at, MAP_VECTORS / 2, MAP_VECTORS / 2 * VEC_LANES);
    }
}

// Less than half a block.
static __attribute__((noinline)) void map_ragged_block(const MapParams *p, const MapSlot *slots,
                                                       ptrdiff_t at, int count) {
    map_block(map_program(p, slots, false), slots, at, MAP_VECTORS / 2, count);
}

static inline KernelFault map_run(const MapParams *p, const MapSlot *slots, ptrdiff_t rows,
                                  ptrdiff_t columns) {
    enum { WHOLE = MAP_VECTORS * VEC_LANES, HALF = WHOLE / 2 };
    if (p->is_upright) {
        ptrdiff_t pairs = columns & -(2 * VEC_LANES);
        map_whole_blocks(p, slots, 0, pairs, 2 * VEC_LANES);
        map_half_blocks(p, slots, pairs, columns, VEC_LANES);
        return KERNEL_OK;
    }
    const MapStep *steps = map_steps(p);
    ptrdiff_t count = rows * columns, wholes = count & -WHOLE, halves = count & -HALF;
    if (p->step_count == 3 && steps[0].opcode == MAP_LOAD && slots[steps[0].a].moves &&
        steps[1].opcode >= MAP_INT_NEG && steps[2].opcode == MAP_STORE) { // a function alone
        map_function(&steps[1], (float *)slots[steps[2].a].data, (float *)slots[steps[0].a].data,
                     wholes, &slots[steps[1].a], 0);
    } else if (wholes > 0) {
        map_whole_blocks(p, slots, 0, wholes, WHOLE);
    }
    if (halves > wholes) {
        map_half_blocks(p, slots, wholes, halves, HALF);
    }
    if (count > halves) {
        map_ragged_block(p, slots, halves, (int)(count - halves));
    }
    return KERNEL_OK;
}

DEFINE_KERNEL(map) {
    return map_walk(call, map_run);
}

VEC_END

// Pooling, sums and bilinear resizing of quantised tensors.
#include "kernels/integer/ivec.h"

VEC_BEGIN

// The pixels under one window.
typedef struct PoolPatch {
    const char *first;
    int32_t rows, columns;
    ptrdiff_t row_bytes, pixel_bytes;
} PoolPatch;

// The sums of `count` elements, at most 4 vectors, of each pixel.
VEC_INLINE void pool_sum_as(const PoolPatch *patch, IntegerType type, ptrdiff_t channel,
                            ptrdiff_t count, int32_t *out) {
    VecInt sums[4] = {{0}};
    for (ptrdiff_t y = 0; y < patch->rows; y++) {
        const char *at = patch->first + y * patch->row_bytes + channel * integer_size(type);
        for (int32_t x = 0; x < patch->columns; x++, at += patch->pixel_bytes) {
            VEC_UNROLL
            for (int v = 0; v < 4; v++) {
                if (v * VEC_LANES < count) {
                    sums[v] =
                        ivec_add(sums[v], ivec_widen_up_to(at + v * VEC_LANES * integer_size(type),
                                                           type, count - v * VEC_LANES));
                }
            }
        }
    }
    memcpy(out, sums, sizeof sums);
}

static void pool_sum(const PoolPatch *patch, IntegerType type, ptrdiff_t channel, ptrdiff_t count,
                     int32_t *out) {
    if (count >= IVEC_BYTES && type == INTEGER_I8) {
        pool_sum_as(patch, INTEGER_I8, channel, IVEC_BYTES, out);
    } else if (count >= IVEC_BYTES && type == INTEGER_U8) {
        pool_sum_as(patch, INTEGER_U8, channel, IVEC_BYTES, out);
    } else {
        pool_sum_as(patch, type, channel, count, out);
    }
}

static void pool_mean(const IntegerPoolParams *p, const PoolPatch *patch, char *out) {
    int32_t size = integer_max(patch->rows * patch->columns, 1);
    // Below 2^23, a float quotient truncates to the integer one.
    bool floats_do = size < (p->range.type == INTEGER_I16 ? 1 << 7 : 1 << 15);
    for (ptrdiff_t channel = 0; channel < p->channels; channel += IVEC_BYTES) {
        int32_t sums[IVEC_BYTES];
        int32_t count = integer_min(p->channels - (int32_t)channel, IVEC_BYTES);
        pool_sum(patch, p->range.type, channel, count, sums);
        for (int i = 0; i < count; i += VEC_LANES) {
            VecInt sum = vec_int_load(sums + i);
            VecInt sign = sum >> 31;
            sum = ivec_add(sum, ((size / 2) ^ sign) - sign);
            vec_int_store(sums + i, floats_do ? vec_truncate_to_int(vec_from_int(sum) / (float)size)
                                              : sum / size);
        }
        ivec_store_run(out + channel * integer_size(p->range.type), sums, &p->range, count);
    }
}

// Reads whole vectors as far as `end`, the end of the image.
static void pool_max_bytes(const IntegerPoolParams *p, const PoolPatch *patch, const char *end,
                           char *out) {
    IvecRange range = ivec_range(&p->range);
    for (ptrdiff_t channel = 0; channel < p->channels; channel += IVEC_BYTES) {
        VecInt best = range.low;
        for (ptrdiff_t y = 0; y < patch->rows; y++) {
            const char *at = patch->first + y * patch->row_bytes + channel;
            for (int32_t x = 0; x < patch->columns; x++, at += patch->pixel_bytes) {
                best =
                    ivec_clamp_bytes(ivec_load_up_to(at, end - at) ^ range.flip, best, range.high);
            }
        }
        ivec_store_up_to(out + channel, best ^ range.flip, p->channels - channel);
    }
}

static void pool_max_shorts(const IntegerPoolParams *p, const PoolPatch *patch, char *out) {
    for (ptrdiff_t channel = 0; channel < p->channels; channel += VEC_LANES) {
        VecInt best = vec_int_splat(INT16_MIN);
        for (ptrdiff_t y = 0; y < patch->rows; y++) {
            const char *at = patch->first + y * patch->row_bytes + 2 * channel;
            for (int32_t x = 0; x < patch->columns; x++, at += patch->pixel_bytes) {
                best = ivec_max(best, ivec_widen_up_to(at, INTEGER_I16, p->channels - channel));
            }
        }
        ivec_store_wide(out + 2 * channel, best, &p->range, p->channels - channel);
    }
}

// Returns how many of the taps at `position` lie inside the input, and sets the first.
VEC_INLINE int32_t pool_taps(const IntegerAxis *axis, int32_t position, ptrdiff_t *first) {
    int64_t start = (int64_t)position * axis->stride - axis->pad;
    *first = fixed_clamp(start, 0, axis->input);
    return fixed_clamp(start + axis->taps, 0, axis->input) - (int32_t)*first;
}

DEFINE_KERNEL(integer_pool) {
    const IntegerPoolParams *p = call->params;
    PoolPatch patch = {.pixel_bytes = p->channels * integer_size(p->range.type)};
    patch.row_bytes = p->x.input * patch.pixel_bytes;
    for (uint32_t task = call->begin; task < call->end; task++) {
        const char *image =
            (const char *)call->buffers[0] +
            (ptrdiff_t)(task / (uint32_t)p->y.output) * p->y.input * patch.row_bytes;
        char *out = (char *)call->buffers[1] + (ptrdiff_t)task * p->x.output * patch.pixel_bytes;
        ptrdiff_t top;
        ptrdiff_t left;
        patch.rows = pool_taps(&p->y, (int32_t)(task % (uint32_t)p->y.output), &top);
        for (int32_t x = 0; x < p->x.output; x++, out += patch.pixel_bytes) {
            patch.columns = pool_taps(&p->x, x, &left);
            patch.first = image + top * patch.row_bytes + left * patch.pixel_bytes;
            if (!p->is_max) {
                pool_mean(p, &patch, out);
            } else if (p->range.type == INTEGER_I16) {
                pool_max_shorts(p, &patch, out);
            } else {
                pool_max_bytes(p, &patch, image + p->y.input * patch.row_bytes, out);
            }
        }
    }
    return KERNEL_OK;
}

static int32_t sum_of_row(const char *x, IntegerType type, ptrdiff_t length) {
    VecInt sums = {0};
    for (ptrdiff_t i = 0; i < length; i += VEC_LANES) {
        sums = ivec_add(sums, ivec_widen_up_to(x + i * integer_size(type), type, length - i));
    }
    uint32_t sum = 0;
    for (int lane = 0; lane < VEC_LANES; lane++) {
        sum += (uint32_t)sums[lane];
    }
    return (int32_t)sum;
}

DEFINE_KERNEL(integer_sum) {
    const IntegerSumParams *p = call->params;
    ptrdiff_t size = integer_size(p->range.type);
    uint32_t runs = ((uint32_t)p->inner - 1) / INTEGER_SUM_RUN + 1;
    int32_t sums[INTEGER_SUM_RUN] = {0};
    for (uint32_t task = call->begin; task < call->end; task++) {
        ptrdiff_t outer = task / runs;
        int32_t start = (int32_t)(task % runs) * INTEGER_SUM_RUN;
        int32_t count = integer_min(p->inner - start, INTEGER_SUM_RUN);
        PoolPatch patch = {(const char *)call->buffers[0] + outer * p->length * p->inner * size, 1,
                           p->length, 0, p->inner * size};
        if (p->inner == 1) {
            sums[0] = sum_of_row(patch.first, p->range.type, p->length);
        }
        for (int32_t i = 0; p->inner > 1 && i < count; i += IVEC_BYTES) {
            pool_sum(&patch, p->range.type, start + i, count - i, sums + i);
        }
        for (int32_t i = 0; i < count; i += VEC_LANES) {
            VecInt sum = vec_int_load(sums + i);
            vec_int_store(sums + i, p->scale != 0
                                        ? ivec_round(vec_from_int(sum) * p->scale + p->offset)
                                        : ivec_rescale_by(ivec_add(sum, vec_int_splat(p->start)),
                                                          p->multiplier));
        }
        ivec_store_run((char *)call->buffers[1] + (outer * p->inner + start) * size, sums,
                       &p->range, count);
    }
    return KERNEL_OK;
}

// ---- Resizing. Each pixel's last vector runs into the next pixel, which then overwrites it. ----

static void resize_signed_row(const IntegerResizeParams *p, const char *upper, const char *lower,
                              int32_t weight, const IntegerTap *taps, int32_t *blend,
                              int32_t *out) {
    const ptrdiff_t channels = p->channels;
    for (ptrdiff_t i = 0, count = p->width * channels; i < count; i += VEC_LANES) {
        vec_int_store(blend + i,
                      ivec_widen_up_to(upper + i, INTEGER_I8, count - i) * (1024 - weight) +
                          ivec_widen_up_to(lower + i, INTEGER_I8, count - i) * weight);
    }
    for (int32_t x = 0; x < p->new_width; x++, out += channels) {
        const int32_t *left = blend + taps[x].low * channels;
        const int32_t *right = blend + taps[x].high * channels;
        VecInt share = vec_int_splat(taps[x].weight);
        for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
            VecInt sum = ivec_add(ivec_mul(vec_int_load(left + c), 1024 - share),
                                  ivec_mul(vec_int_load(right + c), share));
            vec_int_store(out + c, ivec_add(sum, (sum >> 31) + (1 << 19)) >> 20);
        }
    }
}

// In floats, with the reference's order of operations.
static void resize_unsigned_row(const IntegerResizeParams *p, const char *upper, const char *lower,
                                int32_t weight, const IntegerTap *taps, float *top, int32_t *out) {
    const ptrdiff_t channels = p->channels;
    const ptrdiff_t count = p->width * channels;
    float *bottom = top + count + VEC_LANES;
    Vec down = (Vec)vec_int_splat(weight);
    for (ptrdiff_t i = 0; i < count; i += VEC_LANES) {
        vec_store(top + i,
                  vec_from_int(ivec_widen_up_to(upper + i, INTEGER_U8, count - i)) * (1.0F - down));
        vec_store(bottom + i,
                  vec_from_int(ivec_widen_up_to(lower + i, INTEGER_U8, count - i)) * down);
    }
    for (int32_t x = 0; x < p->new_width; x++, out += channels) {
        ptrdiff_t left = taps[x].low * channels;
        ptrdiff_t right = taps[x].high * channels;
        Vec share = (Vec)vec_int_splat(taps[x].weight);
        Vec rest = 1.0F - share;
        for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
            Vec sum = vec_load(top + left + c) * rest + vec_load(bottom + left + c) * rest +
                      vec_load(top + right + c) * share + vec_load(bottom + right + c) * share;
            vec_int_store(out + c, vec_truncate_to_int(sum + 0.5F));
        }
    }
}

DEFINE_KERNEL(integer_resize) {
    const IntegerResizeParams *p = call->params;
    const IntegerTap *taps = call->buffers[2];
    ptrdiff_t row_bytes = (ptrdiff_t)p->width * p->channels;
    ptrdiff_t count = (ptrdiff_t)p->new_width * p->channels;
    int32_t *values = (int32_t *)call->scratch + 2 * (row_bytes + VEC_LANES);
    int32_t min = p->type == INTEGER_U8 ? 0 : -128;
    IntegerRange range = {p->type, 0, min, min + 255};
    for (uint32_t task = call->begin; task < call->end; task++) {
        const char *image = (const char *)call->buffers[0] +
                            (ptrdiff_t)(task / (uint32_t)p->new_height) * p->height * row_bytes;
        IntegerTap row = taps[task % (uint32_t)p->new_height];
        const char *upper = image + row.low * row_bytes;
        const char *lower = image + row.high * row_bytes;
        if (p->type == INTEGER_U8) {
            resize_unsigned_row(p, upper, lower, row.weight, taps + p->new_height, call->scratch,
                                values);
        } else {
            resize_signed_row(p, upper, lower, row.weight, taps + p->new_height, call->scratch,
                              values);
        }
        ivec_store_run((char *)call->buffers[1] + task * count, values, &range, count);
    }
    return KERNEL_OK;
}

VEC_END

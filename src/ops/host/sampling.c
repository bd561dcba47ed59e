// Sampling pictures at computed places: crops of boxes, filtered scaling, and projective maps.
// The two size operands of each op are the height and width of the result.
#include "ops/host/host_kernels.h"

#include <float.h>
#include <math.h>

static Status size_result(Inference *in, int first) {
    for (int i = 0; i < 2; i++) {
        Size size = in->results[0].shape.dims[1 + i] = infer_size(in, first + i);
        host_check(!size_is_known(size) || size > 0,
                   "the height and width of the result must be positive");
    }
    return OK;
}

static Status infer_crop_and_resize(Inference *in) {
    host_match(in, "image:R[?,?,?,c] boxes:f32[n,4] box_ind:i32[n] -> f32[n,?,?,c]");
    host_check(host_shape(in, 0)->dims[1] != 0 && host_shape(in, 0)->dims[2] != 0,
               "the image is empty");
    return size_result(in, 3);
}

static StepSpec crop_step(const Op *op, const Shape *images, const Shape *out, CropParams *p) {
    static const char *const methods[] = {"bilinear", "nearest", NULL};
    *p = (CropParams){(int32_t)images->dims[0],
                      (int32_t)images->dims[1],
                      (int32_t)images->dims[2],
                      (int32_t)images->dims[3],
                      (int32_t)out->dims[0],
                      (int32_t)out->dims[1],
                      (int32_t)out->dims[2],
                      op_choice(op, "method", methods, 0),
                      (float)op_float(op, "extrapolation_value", 0)};
    return (StepSpec){KERNEL_crop_and_resize, STEP_PARAMS(*p),
                      .scratch_bytes = (size_t)p->out_width * sizeof(CropTap)};
}

static Status eval_crop_and_resize(Evaluation *e) {
    if (tensor_count(&e->results[0]) == 0) {
        return OK;
    }
    CropParams params;
    KernelFault fault =
        host_run(e, crop_step(e->op, &e->operands[0].shape, &e->results[0].shape, &params),
                 (void *[]){(void *)operand_floats(e, 0), e->operands[1].data, e->operands[2].data,
                            e->results[0].data});
    host_check(fault != KERNEL_BAD_INDEX, "box_ind must be in [0, %d)", params.pictures);
    host_check(!fault, "a box is not finite");
    return OK;
}

static bool bind_crop_and_resize(Binder *binder) {
    const Type *images = binder->types->operands[0];
    CropParams params;
    return images->dtype == DT_F32 &&
           host_bind(binder, crop_step(binder->op, &images->shape, &binder->types->results->shape,
                                       &params));
}

typedef enum Filter {
    LANCZOS1,
    LANCZOS3,
    LANCZOS5,
    GAUSSIAN,
    BOX,
    TRIANGLE,
    KEYS,
    MITCHELL
} Filter;
static const char *const filters[] = {"lanczos1", "lanczos3",  "lanczos5",      "gaussian", "box",
                                      "triangle", "keyscubic", "mitchellcubic", NULL};
static const float radii[] = {1, 3, 5, 1.5f, 1, 1, 2, 2};

static float filter_at(Filter filter, float x) {
    const float pi = (float)M_PI, radius = radii[filter];
    if (x > radius || (x == radius && filter > LANCZOS5)) {
        return 0;
    }
    switch (filter) {
    case GAUSSIAN:
        return expf(-2 * x * x);
    case BOX:
        return x < 0.5f ? 1 : x == 0.5f ? 0.5f : 0;
    case TRIANGLE:
        return 1 - x;
    case KEYS:
        return x >= 1 ? ((-0.5f * x + 2.5f) * x - 4) * x + 2 : (1.5f * x - 2.5f) * x * x + 1;
    case MITCHELL:
        return x >= 1 ? ((-7.0f / 18 * x + 2) * x - 10.0f / 3) * x + 16.0f / 9
                      : (7.0f / 6 * x - 2) * x * x + 8.0f / 9;
    default:
        return x <= 1e-3f ? 1 : radius * sinf(pi * x) * sinf(pi * x / radius) / (pi * pi * x * x);
    }
}

// The inputs that one output sums along an axis.
typedef struct Span {
    int64_t start, count;
    float *weights;
} Span;

static const Span *spans_create(Evaluation *e, int axis) {
    Filter filter = (Filter)op_choice(e->op, "kernel_type", filters, LANCZOS3);
    int64_t size = operand_dim(e, 0, 1 + axis), count = e->results[0].shape.dims[1 + axis];
    float scale = operand_floats(e, 1)[axis], step = 1 / scale,
          offset = -step * operand_floats(e, 2)[axis];
    host_check(scale > 0 && isfinite(step) && isfinite(offset),
               "scale must be positive, and translation finite");
    float stretch = op_bool(e->op, "antialias", true) ? fmaxf(step, 1) : 1,
          reach = radii[filter] * stretch, shrink = 1 / stretch;
    Span *spans = NEW_ARRAY(e->scratch, Span, (size_t)count);
    for (int64_t i = 0; i < count && size > 0; i++) {
        float centre = ((float)i + 0.5f) * step + offset, total = 0;
        if (centre < 0 || centre > (float)size) {
            continue;
        }
        Span *span = &spans[i];
        span->start = int_min((int64_t)fmaxf(ceilf(centre - reach - 0.5f), 0), size - 1);
        span->count = int_min((int64_t)fminf(fmaxf(floorf(centre + reach - 0.5f), 0), (float)size),
                              size - 1) +
                      1 - span->start;
        span->weights = NEW_ARRAY(e->scratch, float, (size_t)span->count);
        for (int64_t j = 0; j < span->count; j++) {
            total += span->weights[j] =
                filter_at(filter, fabsf(((float)(span->start + j) + 0.5f - centre) * shrink));
        }
        for (int64_t j = 0; j < span->count; j++) {
            span->weights[j] *= fabsf(total) >= 1000 * FLT_MIN ? 1 / total : 0;
        }
    }
    return spans;
}

static void weigh_rows(float *out, const float *rows, const Span *span, int64_t width) {
    typedef float Lanes __attribute__((vector_size(16), aligned(4), may_alias));
    rows += span->start * width;
    int64_t i = 0;
    for (; i + 4 <= width; i += 4) {
        Lanes sum = {0};
        for (int64_t j = 0; j < span->count; j++) {
            sum += span->weights[j] * *(const Lanes *)(rows + j * width + i);
        }
        *(Lanes *)(out + i) = sum;
    }
    for (; i < width; i++) {
        float sum = 0;
        for (int64_t j = 0; j < span->count; j++) {
            sum += span->weights[j] * rows[j * width + i];
        }
        out[i] = sum;
    }
}

static Status infer_scale_and_translate(Inference *in) {
    host_match(in, "images:R[n,?,?,c] scale:f32[2] translation:f32[2] -> f32[n,?,?,c]");
    return size_result(in, 3);
}

static Status eval_scale_and_translate(Evaluation *e) {
    const Size *in = e->operands[0].shape.dims, *dims = e->results[0].shape.dims;
    const Span *rows = spans_create(e, 0), *columns = spans_create(e, 1);
    const float *images = operand_floats(e, 0);
    float *out = e->results[0].data, *line = host_scratch(e, in[2] * in[3], sizeof *line);
    for (int64_t b = 0; b < dims[0]; b++) {
        for (int64_t y = 0; y < dims[1]; y++) {
            host_poll(e);
            weigh_rows(line, images + b * in[1] * in[2] * in[3], &rows[y], in[2] * in[3]);
            for (int64_t x = 0; x < dims[2]; x++, out += in[3]) {
                weigh_rows(out, line, &columns[x], in[3]);
            }
        }
    }
    return OK;
}

enum { FILL_CONSTANT, FILL_NEAREST, FILL_REFLECT, FILL_WRAP };

// Brings a coordinate into [0, size - 1], unless the fill is constant.
static float fold_coordinate(float at, int64_t size, int mode) {
    float length = (float)size, period = mode == FILL_REFLECT ? 2 * length : length - 1;
    if (mode == FILL_CONSTANT) {
        return at;
    }
    if (size > 1 && mode == FILL_WRAP && (at < 0 || at > length - 1)) {
        at += at < 0 ? length * (truncf(-at / period) + 1) : -length * truncf(at / period);
    } else if (size > 1 && mode == FILL_REFLECT && at < 0) {
        at += period * truncf(-at / period);
        at = at < -length ? at + period : -at - 1;
    } else if (size > 1 && mode == FILL_REFLECT && at > length - 1) {
        at -= period * truncf(at / period);
        at = at >= length ? period - at - 1 : at;
    }
    return fminf(fmaxf(at, 0), length - 1);
}

// The first channel of the pixel at whole coordinates; -1 outside the picture.
static inline int64_t pixel_place(const Size *in, int64_t b, float y, float x) {
    bool inside = y >= 0 && y < (float)in[1] && x >= 0 && x < (float)in[2];
    return inside ? ((b * in[1] + (int64_t)y) * in[2] + (int64_t)x) * in[3] : -1;
}

// floorf, without the call that plain x86-64 makes of it.
static inline float round_down(float x) {
    float whole = fabsf(x) < 0x1p23f ? (float)(int32_t)x : x;
    return whole > x ? whole - 1 : whole;
}

static void sample_nearest(const Tensor *images, int64_t b, float y, float x, const void *fills,
                           void *out) {
    int64_t place = pixel_place(images->shape.dims, b, roundf(y), roundf(x));
    copy_bytes(out, place < 0 ? fills : element_at(images, place),
               (size_t)images->shape.dims[3] * dtype_size(images->dtype));
}

static void sample_bilinear(const float *images, const Size *in, int64_t b, float y, float x,
                            const float *fills, float *restrict out) {
    float left = round_down(x), top = round_down(y);
    const float *corners[4];
    for (int i = 0; i < 4; i++) {
        int64_t place = pixel_place(in, b, top + (float)(i >> 1), left + (float)(i & 1));
        corners[i] = place < 0 ? fills : images + place;
    }
    for (int64_t c = 0; c < in[3]; c++) {
        out[c] = (top + 1 - y) * ((left + 1 - x) * corners[0][c] + (x - left) * corners[1][c]) +
                 (y - top) * ((left + 1 - x) * corners[2][c] + (x - left) * corners[3][c]);
    }
}

static Status infer_projective_transform(Inference *in) {
    host_match(in, "images:R[n,?,?,c] transforms:f32[?,8] fill_value:f32[] -> R[n,?,?,c]");
    Size count = host_shape(in, 1)->dims[0];
    host_check(!size_differs(count, 1) || !size_differs(count, host_shape(in, 0)->dims[0]),
               "there must be one transform, or one for each image");
    return size_result(in, 3);
}

static Status eval_projective_transform(Evaluation *e) {
    static const char *const interpolations[] = {"NEAREST", "BILINEAR", NULL};
    static const char *const modes[] = {"CONSTANT", "NEAREST", "REFLECT", "WRAP", NULL};
    bool bilinear = op_choice(e->op, "interpolation", interpolations, 0);
    int mode = op_choice(e->op, "fill_mode", modes, FILL_CONSTANT);
    const Tensor *images = &e->operands[0], *out = &e->results[0];
    const Size *dims = out->shape.dims;
    float fill =
        dtype_is_integer(out->dtype) ? truncf(*operand_floats(e, 2)) : *operand_floats(e, 2);
    // Bilinear samples are floats first, whatever the type.
    Tensor samples = *out;
    if (bilinear && out->dtype != DT_F32) {
        samples = tensor_create(e->scratch, DT_F32, &out->shape);
    }
    size_t bytes = (size_t)dims[3] * dtype_size(samples.dtype);
    char *fills = host_scratch(e, dims[3], dtype_size(samples.dtype)), *at = samples.data;
    for (int64_t c = 0; c < dims[3]; c++) {
        element_set(samples.dtype, fills, (size_t)c, fill);
    }
    const float *floats = bilinear ? operand_floats(e, 0) : NULL;
    const Size *in = images->shape.dims;
    for (int64_t line = 0; bytes && line < dims[0] * dims[1]; line++) {
        int64_t b = line / dims[1];
        const float *t = operand_floats(e, 1) + (operand_dim(e, 1, 0) > 1 ? 8 * b : 0);
        float row = (float)(line % dims[1]);
        for (int64_t i = 0; i < dims[2]; i++, at += bytes) {
            float column = (float)i, depth = t[6] * column + t[7] * row + 1;
            float x = fold_coordinate((t[0] * column + t[1] * row + t[2]) / depth, in[2], mode);
            float y = fold_coordinate((t[3] * column + t[4] * row + t[5]) / depth, in[1], mode);
            if (depth == 0) {
                memcpy(at, fills, bytes);
            } else if (bilinear) {
                sample_bilinear(floats, in, b, y, x, (const float *)fills, (float *)at);
            } else {
                sample_nearest(images, b, y, x, fills, at);
            }
        }
    }
    for (int64_t i = 0, count = tensor_count(out); samples.data != out->data && i < count; i++) {
        element_set(out->dtype, out->data, (size_t)i, ((const float *)samples.data)[i]);
    }
    return OK;
}

#define SAMPLING_OP(op, binder)                                                                    \
    const OpDef op##_op = {.name = "rn." #op,                                                      \
                           .flags = OP_SIZED,                                                      \
                           .operands = 5,                                                          \
                           .results = 1,                                                           \
                           .first_size = 3,                                                        \
                           .infer = infer_##op,                                                    \
                           .eval = eval_##op,                                                      \
                           .bind = (binder)}

SAMPLING_OP(crop_and_resize, bind_crop_and_resize);
SAMPLING_OP(scale_and_translate, NULL);
SAMPLING_OP(projective_transform, NULL);

const OpDef *const sampling_ops[] = {&crop_and_resize_op, &scale_and_translate_op,
                                     &projective_transform_op, NULL};

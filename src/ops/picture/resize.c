// `rn.resize`. Each method is a table of taps for each axis, computed in float as TensorFlow does.
#include "base/checked.h"
#include "kernels/picture/params.h"
#include "ops/movement/movement.h"

#include <math.h>

static const char *const METHODS[] = {"nearest", "bilinear", "bicubic", "area", NULL};

static ResizeMethod op_method(const Op *op) {
    return (ResizeMethod)op_choice(op, "method", METHODS, RESIZE_NEAREST);
}

// `count` taps for each output position. An index of -1 ends a shorter list.
typedef struct Taps {
    ResizeTap *at;
    int64_t count;
} Taps;

static ResizeTap tap_within(int64_t index, int64_t size, float weight) {
    return (ResizeTap){(int32_t)int_max(0, int_min(index, size - 1)), weight};
}

// With half-pixel centres, Keys's kernel over the pixels inside; else the older one, clamped.
static void cubic_taps(ResizeTap *taps, float place, int64_t size, bool half_pixel) {
    enum { STEPS = 1024 }; // TensorFlow reads its weights from a table this long
    double a = half_pixel ? -0.5 : -0.75, offset = rintf((place - floorf(place)) * STEPS) / STEPS;
    float total = 0;
    for (int t = 0; t < 4; t++) {
        int64_t index = (int64_t)floorf(place) + t - 1;
        double x = fabs(offset - (t - 1));
        double weight = x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1
                               : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
        bool dropped = half_pixel && (index < 0 || index >= size);
        taps[t] = tap_within(index, size, dropped ? 0 : (float)weight);
        total += taps[t].weight;
    }
    for (int t = 0; half_pixel && total != 0 && t < 4; t++) {
        taps[t].weight *= 1 / total;
    }
}

static void area_taps(ResizeTap *taps, int64_t count, int64_t position, float scale, int64_t size) {
    float start = (float)position * scale, end = (float)(position + 1) * scale;
    for (int64_t t = 0; t < count; t++) {
        float at = floorf(start) + (float)t;
        float covered = at < start ? (at + 1 > end ? scale : at + 1 - start) : fminf(end - at, 1);
        taps[t] = t && at >= end ? (ResizeTap){-1} : tap_within((int64_t)at, size, covered / scale);
    }
}

static Taps axis_taps(Arena *arena, const Op *op, int64_t size, int64_t resized) {
    ResizeMethod method = op_method(op);
    bool corners = op_bool(op, "align_corners", false);
    bool half_pixel = op_bool(op, "half_pixel_centers", false);
    int inset = corners && size > 1 && resized > 1;
    float scale = (float)(size - inset) / (float)(resized - inset);
    Taps taps = {.count = method == RESIZE_AREA ? (int64_t)ceilf(scale) + 2 : 1 << method};
    taps.at = NEW_ARRAY(arena, ResizeTap, resized * taps.count);
    for (int64_t i = 0; i < resized; i++) {
        ResizeTap *own = taps.at + i * taps.count;
        float centre = ((float)i + (half_pixel ? 0.5f : 0)) * scale;
        float place = half_pixel ? centre - 0.5f : centre;
        if (method == RESIZE_NEAREST) {
            own[0] = tap_within((int64_t)(corners ? roundf(centre) : floorf(centre)), size, 1);
        } else if (method == RESIZE_BILINEAR) {
            own[0] = tap_within((int64_t)floorf(place), size, 0);
            own[1] = tap_within((int64_t)ceilf(place), size, place - floorf(place));
        } else if (method == RESIZE_BICUBIC) {
            cubic_taps(own, place, size, half_pixel);
        } else {
            area_taps(own, taps.count, i, scale, size);
        }
    }
    return taps;
}

static Status infer_resize(Inference *in) {
    const Type *x = in->operands[0];
    REQUIRE(x->shape.rank == 4 && dtype_is_plain(x->dtype) && x->shape.dims[1] != 0 &&
                x->shape.dims[2] != 0,
            RN_INVALID_ARGUMENT, "cannot resize %s: a picture is [batch, height, width, channels]",
            describe_type(x).text);
    Shape size, shape = x->shape;
    TRY(infer_sizes(in, 1, 2, &size));
    REQUIRE(size.dims[0] != 0 && size.dims[1] != 0, RN_INVALID_ARGUMENT,
            "the new height and width must be positive");
    shape.dims[1] = size.dims[0];
    shape.dims[2] = size.dims[1];
    if (op_method(in->op) == RESIZE_NEAREST) {
        return infer_moved(in, &shape, type_quant_axis(x));
    }
    in->results[0] = (Type){TYPE_TENSOR, DT_F32, shape};
    return OK;
}

// Adds tap `t` of a list to the sum of those before it.
static float add_tap(float sum, float value, const ResizeTap *taps, int64_t t, bool interpolates) {
    return !interpolates ? sum + value * taps[t].weight
           : t == 0      ? value
                         : sum + (value - sum) * taps[t].weight;
}

static Status eval_resize(Evaluation *e) {
    const Tensor *x = &e->operands[0], *out = &e->results[0];
    const Size *from = x->shape.dims, *to = out->shape.dims;
    int64_t count = tensor_count(out), channels = to[3];
    if (count == 0) {
        return OK;
    }
    ResizeMethod method = op_method(e->op);
    Taps rows = axis_taps(e->scratch, e->op, from[1], to[1]);
    Taps columns = axis_taps(e->scratch, e->op, from[2], to[2]);
    size_t size = dtype_size(x->dtype);
    for (int64_t at = 0; at < count; at++) {
        int64_t pixel = at / channels, image = pixel / to[2] / to[1], source = 0;
        const ResizeTap *row = rows.at + pixel / to[2] % to[1] * rows.count;
        const ResizeTap *column = columns.at + pixel % to[2] * columns.count;
        float sum = 0;
        TRY(at % (to[2] * channels) == 0 ? e->poll(e) : OK);
        for (int64_t r = 0; r < rows.count && row[r].index >= 0; r++) {
            float line = 0;
            for (int64_t c = 0; c < columns.count && column[c].index >= 0; c++) {
                source = ((image * from[1] + row[r].index) * from[2] + column[c].index) * channels +
                         at % channels;
                float value = (float)element_get(x->dtype, x->data, source);
                line = add_tap(line, value, column, c, method == RESIZE_BILINEAR);
            }
            sum = add_tap(sum, line, row, r, method == RESIZE_BILINEAR);
        }
        const void *result = (const char *)x->data + source * size;
        memcpy((char *)out->data + at * dtype_size(out->dtype),
               method == RESIZE_NEAREST ? result : &sum, dtype_size(out->dtype));
    }
    return OK;
}

static Ref bind_taps(Binder *binder, Taps taps, int64_t positions) {
    return bind_constant(binder, (Packed){taps.at, positions * taps.count * sizeof *taps.at, 4});
}

static bool bind_resize(Binder *binder) {
    ResizeMethod method = op_method(binder->op);
    if (method != RESIZE_NEAREST && binder->types->operands[0]->dtype != DT_F32) {
        return false;
    }
    const View *x = bind_rows(binder, 0), *out = bind_result(binder, 0);
    const Size *from = x->shape.dims, *to = out->shape.dims;
    Taps rows = axis_taps(binder->arena, binder->op, from[1], to[1]);
    Taps columns = axis_taps(binder->arena, binder->op, from[2], to[2]);
    ResizeParams params = {dtype_size(x->dtype),
                           to[3],
                           view_row_stride(x),
                           view_row_stride(out),
                           from[1],
                           from[2],
                           to[1],
                           to[2],
                           rows.count,
                           columns.count,
                           method == RESIZE_BILINEAR,
                           method > RESIZE_BILINEAR && to[1] <= from[1] && view_is_dense(x)};
    bool filters = method != RESIZE_NEAREST;
    int64_t line = to[2] * to[3] + RESIZE_SLACK;
    int64_t scratch =
        params.blends_first ? from[2] * from[3] + RESIZE_SLACK + line : RESIZE_LINES * line;
    bind_step(
        binder,
        &(StepSpec){filters ? KERNEL_resize_filter : KERNEL_resize_nearest, STEP_PARAMS(params),
                    STEP_BUFFERS(x->ref, out->ref, bind_taps(binder, rows, to[1]),
                                 bind_taps(binder, columns, to[2])),
                    .tasks = to[0] * to[1], .scratch_bytes = filters * scratch * sizeof(float),
                    .cycles = (double)shape_count(&out->shape) * (double)rows.count / 4});
    return true;
}

static const OpDef resize_op = {
    .name = "rn.resize",
    .flags = OP_SIZED | OP_WRITES_ROWS,
    .operands = 3,
    .results = 1,
    .first_size = 1,
    .infer = infer_resize,
    .eval = eval_resize,
    .bind = bind_resize,
};

const OpDef *const resize_ops[] = {&resize_op, NULL};

Value *build_resize(Builder *b, ResizeMethod method, Value *x, Value *height, Value *width,
                    bool align_corners, bool half_pixel_centers) {
    Value *picture = method == RESIZE_NEAREST ? x : build_cast(b, x, DT_F32);
    return build_value(b, &resize_op, VALUES(picture, height, width),
                       ATTRS({"method", attr_text(b->arena, METHODS[method])},
                             {"align_corners", attr_bool(align_corners)},
                             {"half_pixel_centers", attr_bool(half_pixel_centers)}));
}

// The core op fft: see build_fft().
#include "kernels/signal/fft.h"
#include "ops/bind.h"
#include "ops/build.h"
#include "ops/elementwise/scalar.h"
#include "ops/host/fourier.h"
#include "ops/host/host.h"

#include <math.h>

enum { MAX_LENGTH = 1 << 26 };
static const char *const kinds[] = {"forward", "inverse", "real_forward", "real_inverse", NULL};

static FftKind kind_of(const Op *op) {
    return (FftKind)op_choice(op, "kind", kinds, FFT_FORWARD);
}

Value *build_fft(Builder *b, FftKind kind, Value *x, Value *length) {
    return build_value(b, &fft_op, VALUES(x, length),
                       ATTRS({"kind", attr_text(b->arena, kinds[kind])}));
}

static Status infer_fft(Inference *in) {
    FftKind kind = kind_of(in->op);
    DType dtype = in->operands[0]->dtype;
    Shape shape = *host_shape(in, 0);
    Size length = infer_size(in, 1);
    host_check(shape.rank > 0 && (kind == FFT_REAL_FORWARD ? dtype == DT_F32 || dtype == DT_F64
                                                           : dtype_is_complex(dtype)),
               "this transform does not take %s", describe_type(in->operands[0]).text);
    host_check(!size_is_known(length) || (length >= 0 && length <= MAX_LENGTH),
               "the length must be from 0 to %d", MAX_LENGTH);
    bool halves = kind == FFT_REAL_FORWARD && length != 0;
    shape.dims[shape.rank - 1] = !halves                 ? length
                                 : size_is_known(length) ? length / 2 + 1
                                                         : SIZE_UNKNOWN;
    DType part = dtype_real_part(dtype);
    host_set_result(in, 0,
                    kind == FFT_REAL_INVERSE ? part
                    : part == DT_F64         ? DT_C128
                                             : DT_C64,
                    shape);
    return OK;
}

static Status eval_fft(Evaluation *e) {
    const Tensor *x = &e->operands[0], *y = &e->results[0];
    if (tensor_count(y) == 0) {
        return OK;
    }
    FftKind kind = kind_of(e->op);
    DType part = dtype_real_part(x->dtype);
    int64_t length = operand_int(e, 1), width = operand_dim(e, 0, -1),
            out_width = y->shape.dims[y->shape.rank - 1];
    int in_parts = kind == FFT_REAL_FORWARD ? 1 : 2, out_parts = kind == FFT_REAL_INVERSE ? 1 : 2;
    bool inverse = kind == FFT_INVERSE || kind == FFT_REAL_INVERSE;
    Fourier fourier = fourier_create(e->scratch, length);
    Pair *row = host_scratch(e, length, sizeof *row);
    for (int64_t r = 0, rows = tensor_count(y) / out_width; r < rows; r++) {
        for (int64_t i = 0; i < length; i++) {
            bool mirrored = kind == FFT_REAL_INVERSE && i > length / 2;
            int64_t from = mirrored ? length - i : i;
            row[i] = (Pair){0};
            for (int j = 0; j < in_parts && from < width; j++) {
                row[i][j] = element_get(part, x->data, (size_t)((r * width + from) * in_parts + j));
            }
            row[i] = inverse != mirrored ? pair_conjugate(row[i]) : row[i];
        }
        fourier_run(&fourier, row);
        for (int64_t i = 0; i < out_width; i++) {
            Pair value = inverse ? pair_conjugate(row[i]) / (double)length : row[i];
            for (int j = 0; j < out_parts; j++) {
                element_set(part, y->data, (size_t)((r * out_width + i) * out_parts + j), value[j]);
            }
        }
    }
    return OK;
}

static double cost_fft(const Inference *in) {
    Size length = infer_size(in, 1);
    return 5 * (double)shape_count(&in->results[0].shape) * log2((double)int_max(length, 2));
}

// Whether the kernel's radices make up `size`.
static bool factor(FftParams *p, int32_t size) {
    p->size = size;
    p->stage_count = 0;
    for (; size % 4 == 0; size /= 4) {
        p->radices[p->stage_count++] = 4;
    }
    for (int32_t radix = 2; radix <= FFT_MAX_RADIX; radix++) {
        for (; size % radix == 0; size /= radix) {
            p->radices[p->stage_count++] = radix;
        }
    }
    return size == 1;
}

typedef struct Transform {
    FftParams params;
    Packed table;
} Transform;

static float *put_pair(float *at, Pair value) {
    at[0] = (float)value[0];
    at[1] = (float)value[1];
    return at + 2;
}

static Transform *plan_transform(FftKind kind, int32_t length, Arena *arena, Arena *scratch) {
    Transform *t = NEW(arena, Transform);
    FftParams *p = &t->params;
    *p = (FftParams){kind == FFT_INVERSE || kind == FFT_REAL_INVERSE, kind >= FFT_REAL_FORWARD,
                     .length = length};
    p->core = p->real && length % 2 == 0 ? length / 2 : length;
    Fourier convolution = {0};
    if (!factor(p, p->core)) {
        convolution = fourier_create(scratch, p->core);
        factor(p, (int32_t)convolution.size);
    }
    int32_t turns = p->core < length ? p->core + 1 : 0;
    size_t floats = 2 * (size_t)(p->size + turns + convolution.length + convolution.size);
    float *at = arena_buffer(arena, floats * sizeof(float));
    t->table = (Packed){at, floats * sizeof(float), sizeof(float)};
    for (int32_t i = 0; i < p->size; i++) {
        at = put_pair(at, fourier_root(i, p->size));
    }
    for (int32_t i = 0; i < turns; i++) {
        at = put_pair(at, fourier_root(i, length));
    }
    for (int64_t i = 0; i < convolution.length; i++) {
        at = put_pair(at, convolution.chirps[i]);
    }
    for (int64_t i = 0; i < convolution.size; i++) {
        at = put_pair(at, convolution.filter[i]);
    }
    return t;
}

static bool has_kernel(const Op *op) {
    DType dtype = value_dtype(op_operand(op, 0));
    return dtype == DT_F32 || dtype == DT_C64;
}

static Status prepare_fft(Preparation *p, const void **prepared) {
    Ints length;
    bool known =
        has_kernel(p->op) && value_known_ints(op_operand(p->op, 1), &length) && length.at[0] > 0;
    *prepared =
        known ? plan_transform(kind_of(p->op), (int32_t)length.at[0], p->arena, p->scratch) : NULL;
    return OK;
}

static bool bind_fft(Binder *binder) {
    const Shape *shape = &binder->types->operands[0]->shape;
    if (!has_kernel(binder->op) || shape_count(shape) == 0) {
        return false;
    }
    const Transform *t = binder->prepared ? binder->prepared
                                          : plan_transform(kind_of(binder->op),
                                                           (int32_t)infer_size(binder->types, 1),
                                                           binder->arena, binder->arena);
    FftParams p = t->params;
    p.width = (int32_t)shape->dims[shape->rank - 1];
    p.rows = (int32_t)(shape_count(shape) / p.width);
    // Rows share vectors while their planes stay in the cache. Short ones share several.
    enum { SHORT_ROW = 16, SHORT_VECTORS = 4 };
    size_t row_bytes = 4 * sizeof(float) * (size_t)p.size;
    int lanes = binder->machine->lanes * (p.size <= SHORT_ROW ? SHORT_VECTORS : 1);
    p.group = row_bytes * (size_t)lanes <= binder->machine->cpu.l2_bytes
                  ? (int32_t)int_min(lanes, p.rows)
                  : 1;
    Ref x = bind_dense(binder, 0)->ref, y = bind_result(binder, 0)->ref;
    bind_step(binder, &(StepSpec){KERNEL_fft, STEP_PARAMS(p),
                                  STEP_BUFFERS(x, y, bind_constant(binder, t->table)),
                                  .tasks = divide_up(p.rows, p.group),
                                  .scratch_bytes = row_bytes * (size_t)p.group +
                                                   4 * sizeof(float) * FFT_PLANE_GAP,
                                  .cycles = (double)p.rows * p.size * (p.stage_count + 4)});
    return true;
}

static Value *identity_fft(const Op *op) {
    Value *x = op_operand(op, 0);
    bool keeps = kind_of(op) <= FFT_INVERSE && value_size(x, -1) == 1 &&
                 value_size(op_result(op, 0), -1) == 1;
    return keeps ? x : NULL;
}

const OpDef fft_op = {.name = "rn.fft",
                      .flags = OP_SIZED,
                      .operands = 2,
                      .results = 1,
                      .first_size = 1,
                      .infer = infer_fft,
                      .eval = eval_fft,
                      .cost = cost_fft,
                      .identity = identity_fft,
                      .prepare = prepare_fft,
                      .bind = bind_fft};

const OpDef *const fft_ops[] = {&fft_op, NULL};

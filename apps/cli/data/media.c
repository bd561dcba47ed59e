// Pictures and sounds, through the same ops that models use to decode and resize them.
#include "cli/data/media.h"

#include "base/file.h"
#include "cli/inputs.h"
#include "lower/lowering.h"

#include <stdio.h>

bool path_is_picture(const char *path) {
    return path_has_suffix(path, ".jpg") || path_has_suffix(path, ".jpeg") ||
           path_has_suffix(path, ".png") || path_has_suffix(path, ".bmp");
}

typedef struct Decoding {
    Builder builder;
    const rn_tensor_info *info;
    const char *path;
    String bytes;
    const char *range; // of pixels, as given
    double low, high;
    bool *noted;
    Tensor *tensor;
} Decoding;

// What the builder left unfolded for its size.
static Tensor evaluate(Arena *arena, Value *value) {
    if (value_constant(value)) {
        return constant_tensor(value_constant(value));
    }
    const Op *op = value->op;
    Tensor *tensors = NEW_ARRAY(arena, Tensor, op->operand_count + op->result_count);
    for (int i = 0; i < op->operand_count; i++) {
        tensors[i] = evaluate(arena, op_operand(op, i));
    }
    status_unwind_if(op_evaluate(op, tensors, arena, tensors + op->operand_count));
    return tensors[op->operand_count + value->index];
}

static Value *decode(Decoding *d, const char *op, AttrList attrs, int result_count) {
    Builder *b = &d->builder;
    Value *bytes = build_tensor(b, DT_STRING, SCALAR_SHAPE, &d->bytes);
    Tensor decoded =
        evaluate(b->arena, lowering_build(b, op, VALUES(bytes), attrs, NULL, result_count).at[0]);
    return build_constant(b, constant_adopt(b->arena,
                                            type_tensor(b->arena, decoded.dtype, decoded.shape),
                                            decoded.data));
}

static bool is_channel_count(Size size) {
    return size == 1 || size == 3 || size == 4;
}

static Value *scale_pixels(Decoding *d, Value *pixels) {
    Builder *b = &d->builder;
    DType dtype = (DType)d->info->dtype;
    if (dtype_is_integer(dtype) && !d->range) { // as stored: int8 models centre them on zero
        pixels = build_add(b, pixels, build_scalar(b, DT_F32, dtype == DT_I8 ? INT8_MIN : 0));
        return build_cast(b, build_unary(b, SCALAR_ROUND, pixels), dtype);
    }
    pixels = build_mul(b, pixels, build_scalar(b, DT_F32, (d->high - d->low) / UINT8_MAX));
    return build_add(b, pixels, build_scalar(b, DT_F32, d->low));
}

static Status decode_picture(void *context) {
    Decoding *d = context;
    Builder *b = &d->builder;
    Shape shape = d->info->rank < 0 ? SHAPE(1, SIZE_UNKNOWN, SIZE_UNKNOWN, 3) : info_shape(d->info);
    bool is_grey_batch = shape.rank == 3 && shape.dims[2] >= 0 &&
                         !is_channel_count(shape.dims[2]) && shape.dims[0] <= 1;
    REQUIRE(shape.rank == 3 || shape.rank == 4, RN_INVALID_ARGUMENT,
            "input \"%s\" wants %s, which is not the shape of a picture", d->info->name,
            describe((DType)d->info->dtype, &shape).text);
    const Size *sizes = &shape.dims[shape.rank == 4 || is_grey_batch];
    bool channels_first =
        !is_grey_batch && !is_channel_count(sizes[2]) && is_channel_count(sizes[0]);
    Size channels = is_grey_batch ? 1 : sizes[channels_first ? 0 : 2];
    sizes += channels_first;
    AttrList attrs =
        ATTRS({"channels", attr_int(b->arena, is_channel_count(channels) ? channels : 3)},
              {"expand_animations", attr_bool(false)});
    Value *x = build_expand(b, decode(d, "tf.DecodeImage", attrs, 1), 0);
    Size height = sizes[0] < 0 ? value_size(x, 1) : sizes[0];
    Size width = sizes[1] < 0 ? value_size(x, 2) : sizes[1];
    if (!*d->noted) {
        cli_note("%s: %jdx%jd pixels taken as %jdx%jd, with values %s (see --pixels)", d->path,
                 (intmax_t)value_size(x, 2), (intmax_t)value_size(x, 1), (intmax_t)width,
                 (intmax_t)height,
                 d->range                    ? d->range
                 : d->info->dtype == RN_INT8 ? "-128..127"
                                             : "0..255");
    }
    *d->noted = true;
    x = scale_pixels(d, build_resize(b, RESIZE_BILINEAR, x, build_size(b, height),
                                     build_size(b, width), false, true));
    x = channels_first ? build_move_axis(b, x, 3, 1) : x;
    *d->tensor =
        evaluate(b->arena, shape.rank == 4 ? x : build_squeeze(b, x, is_grey_batch ? 1 << 3 : 1));
    return OK;
}

// The samples go on the input's axis that is not of size 1: the last such, for one channel.
static Status decode_sound(void *context) {
    Decoding *d = context;
    Builder *b = &d->builder;
    Tensor *sound = d->tensor;
    *sound = evaluate(b->arena, decode(d, "tf.DecodeWav", NO_ATTRS, 2));
    Shape shape = info_shape(d->info);
    if (shape.rank < 1) {
        return OK;
    }
    Size samples = sound->shape.dims[0];
    Size channels = sound->shape.dims[1];
    int axis =
        shape.rank - 1 - (shape.rank > 1 && (channels > 1 || shape.dims[shape.rank - 1] == 1));
    REQUIRE(channels == 1 || axis < shape.rank - 1, RN_INVALID_ARGUMENT,
            "it has %jd channels, but input \"%s\" takes one", (intmax_t)channels, d->info->name);
    sound->shape.rank = shape.rank;
    for (int i = 0; i < shape.rank; i++) {
        sound->shape.dims[i] = i < axis ? 1 : i == axis ? samples : channels;
    }
    return OK;
}

Status media_read(Invocation *call, Arena *arena, const rn_tensor_info *info, const char *path,
                  Tensor *tensor, bool *noted) {
    Decoding d = {builder_at_end(module_body(module_create(arena)), (Location){0}),
                  info,
                  path,
                  .range = cli_value(call, "pixels"),
                  .high = UINT8_MAX,
                  noted,
                  tensor};
    TRY(file_load(arena, path, &d.bytes));
    if (info->dtype == RN_STRING) {
        Shape one = {0};
        while (one.rank < (info->rank < 0 ? 1 : info->rank)) {
            shape_push(&one, 1);
        }
        *tensor = tensor_create(arena, DT_STRING, &one);
        *(String *)tensor->data = d.bytes;
        return OK;
    }
    if (d.range) {
        const char *dots = strstr(d.range, "..");
        char rest = 0;
        if (!dots ||
            sscanf(arena_copy(arena, d.range, dots - d.range), "%lf%c", &d.low, &rest) != 1 ||
            sscanf(dots + 2, "%lf%c", &d.high, &rest) != 1) {
            return cli_misuse(call, "--pixels takes a range such as -1..1, not \"%s\"", d.range);
        }
    }
    REQUIRE(path_is_picture(path) || path_has_suffix(path, ".wav"), RN_INVALID_ARGUMENT,
            "%s: an input file is .npy, .npz, .json, .csv, .png, .jpg or .wav", path);
    TRY(status_protect(path_is_picture(path) ? decode_picture : decode_sound, &d), "%s", path);
    return OK;
}

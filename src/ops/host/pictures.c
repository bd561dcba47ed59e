// decode_picture(contents) {channels, dtype, ratio, dct_method, fancy_upscaling,
// try_recover_truncated}: a JPEG, PNG or BMP file, whichever it is, as [height, width, channels].
// picture_shape(contents) {output_type} reads only a JPEG file's header.
#include "ops/host/host.h"

#ifdef RUNNEL_MINIMAL
#define PICTURE_OP(op, flags, operand_count, result_count) ABSENT_OP(op, "picture decoders")
#else
#define PICTURE_OP HOST_OP

#include <inttypes.h>
#include <stdio.h>

#include <jerror.h>
#include <jpeglib.h>
#include <spng.h>

enum { MAX_PICTURE_BYTES = 1 << 29 }; // TensorFlow's limit

// Pixels of 8 or 16 bits, in scratch memory.
typedef struct Picture {
    int64_t height, width, channels;
    DType dtype;
    uint8_t *data;
} Picture;

static void picture_allocate(Evaluation *e, Picture *p) {
    host_check(p->height > 0 && p->width > 0 && p->height <= MAX_PICTURE_BYTES &&
                   p->width <= MAX_PICTURE_BYTES &&
                   p->height * p->width * p->channels < MAX_PICTURE_BYTES,
               "a picture of %" PRId64 " by %" PRId64 " pixels is empty or too large", p->width,
               p->height);
    p->data = host_scratch(e, p->height * p->width * p->channels, dtype_size(p->dtype));
}

typedef struct Jpeg {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    Evaluation *e;
    bool cut_short;
} Jpeg;

static void jpeg_fault(j_common_ptr info) {
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    status_unwind(fail(RN_INVALID_ARGUMENT, "the JPEG file is damaged: %s", message));
}

static void jpeg_note(j_common_ptr info, int level) {
    if (level < 0 && info->err->msg_code == JWRN_JPEG_EOF) {
        ((Jpeg *)info)->cut_short = true;
    }
}

static void jpeg_progress(j_common_ptr info) {
    enum { MAX_SCANS = 500 }; // a small file can hold thousands, each a pass over the picture
    Jpeg *jpeg = (Jpeg *)info;
    host_check(jpeg->info.input_scan_number <= MAX_SCANS, "the JPEG file has more than %d scans",
               MAX_SCANS);
    host_poll(jpeg->e);
}

static void jpeg_release(void *info) {
    jpeg_destroy(info);
}

static Jpeg *jpeg_open(Evaluation *e, String file) {
    Jpeg *jpeg = NEW(e->scratch, Jpeg);
    jpeg->e = e;
    jpeg->info.err = jpeg_std_error(&jpeg->errors);
    jpeg->errors.error_exit = jpeg_fault;
    jpeg->errors.emit_message = jpeg_note;
    arena_defer(e->scratch, jpeg_release, &jpeg->info);
    jpeg_create_decompress(&jpeg->info);
    jpeg->progress.progress_monitor = jpeg_progress;
    jpeg->info.progress = &jpeg->progress;
    jpeg_mem_src(&jpeg->info, (const unsigned char *)file.data, file.size);
    jpeg_read_header(&jpeg->info, TRUE);
    return jpeg;
}

static void inks_to_rgb(const uint8_t *inks, uint8_t *rgb, int64_t width, bool inverted) {
    for (int64_t x = 0; x < width; x++, inks += 4) {
        for (int c = 0; c < 3; c++) {
            *rgb++ =
                (uint8_t)((inverted ? inks[3] * inks[c] : (255 - inks[3]) * (255 - inks[c])) / 255);
        }
    }
}

static Picture decode_jpeg(Evaluation *e, String file, int64_t channels) {
    static const char *const methods[] = {"", "INTEGER_FAST", "INTEGER_ACCURATE", NULL};
    const Op *op = e->op;
    Jpeg *jpeg = jpeg_open(e, file);
    struct jpeg_decompress_struct *info = &jpeg->info;
    int64_t ratio = op_int(op, "ratio", 1);
    channels = channels ? channels : int_min(info->num_components, 3);
    host_check(channels == 1 || channels == 3, "a JPEG file gives 1 or 3 channels");
    host_check(ratio == 1 || ratio == 2 || ratio == 4 || ratio == 8, "ratio must be 1, 2, 4 or 8");
    bool inks =
        channels == 3 && (info->jpeg_color_space == JCS_CMYK || info->jpeg_color_space == JCS_YCCK);
    info->out_color_space = channels == 1 ? JCS_GRAYSCALE : inks ? JCS_CMYK : JCS_RGB;
    info->do_fancy_upsampling = op_bool(op, "fancy_upscaling", true);
    info->scale_denom = (unsigned)ratio;
    info->dct_method = op_choice(op, "dct_method", methods, 0) == 2 ? JDCT_ISLOW : JDCT_IFAST;
    jpeg_calc_output_dimensions(info);
    Picture p = {info->output_height, info->output_width, channels, DT_U8};
    picture_allocate(e, &p);
    bool recover = op_bool(op, "try_recover_truncated", false);
    jpeg_start_decompress(info);
    uint8_t *line = inks ? host_scratch(e, p.width, 4) : NULL;
    for (int64_t y = 0; y < p.height; y++) {
        uint8_t *row = p.data + y * p.width * channels;
        jpeg_read_scanlines(info, inks ? &line : &row, 1);
        host_check(!jpeg->cut_short || recover, "the JPEG file is cut short");
        if (inks) {
            inks_to_rgb(line, row, p.width, info->saw_Adobe_marker);
        }
    }
    return p;
}

static void png_release(void *context) {
    spng_ctx_free(context);
}

static void png_check(int error) {
    host_check(!error, "the PNG file is damaged: %s", spng_strerror(error));
}

// From RGBA to fewer channels, in place. Grey has the weights and rounding of libpng.
static void drop_channels(Picture *p, int64_t channels) {
    bool wide = p->dtype == DT_U16;
    uint16_t *words = (uint16_t *)(void *)p->data;
    for (int64_t i = 0, count = p->height * p->width; i < count && channels < 4; i++) {
        uint32_t pixel[4];
        for (int c = 0; c < 4; c++) {
            pixel[c] = wide ? words[4 * i + c] : p->data[4 * i + c];
        }
        if (channels < 3) {
            pixel[0] =
                (9797 * pixel[0] + 19234 * pixel[1] + 3737 * pixel[2] + (wide ? 16384 : 0)) >> 15;
            pixel[1] = pixel[3];
        }
        for (int c = 0; c < channels; c++) {
            if (wide) {
                words[i * channels + c] = (uint16_t)pixel[c];
            } else {
                p->data[i * channels + c] = (uint8_t)pixel[c];
            }
        }
    }
    p->channels = channels;
}

static Picture decode_png(Evaluation *e, String file, int64_t channels) {
    spng_ctx *context = spng_ctx_new(0);
    if (!context) {
        status_unwind(status_out_of_memory());
    }
    arena_defer(e->scratch, png_release, context);
    struct spng_ihdr header;
    struct spng_trns transparency;
    png_check(spng_set_chunk_limits(context, MAX_PICTURE_BYTES / 16, MAX_PICTURE_BYTES / 16));
    png_check(spng_set_png_buffer(context, file.data, file.size));
    png_check(spng_get_ihdr(context, &header));
    if (channels == 0) {
        bool alpha = header.color_type == SPNG_COLOR_TYPE_INDEXED
                         ? !spng_get_trns(context, &transparency)
                         : header.color_type & SPNG_COLOR_TYPE_GRAYSCALE_ALPHA;
        channels = (header.color_type & SPNG_COLOR_TYPE_TRUECOLOR ? 3 : 1) + alpha;
    }
    bool wide = header.bit_depth == 16, rgb = !wide && channels == 3;
    Picture p = {header.height, header.width, rgb ? 3 : 4, wide ? DT_U16 : DT_U8};
    picture_allocate(e, &p);
    png_check(spng_decode_image(context, p.data,
                                (size_t)(p.height * p.width * p.channels) * dtype_size(p.dtype),
                                wide  ? SPNG_FMT_RGBA16
                                : rgb ? SPNG_FMT_RGB8
                                      : SPNG_FMT_RGBA8,
                                rgb ? 0 : SPNG_DECODE_TRNS));
    if (!rgb) {
        drop_channels(&p, channels);
    }
    return p;
}

static int64_t bmp_field(String file, size_t at) {
    const uint8_t *bytes = (const uint8_t *)file.data + at;
    return (int32_t)(bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32_t)bytes[3] << 24);
}

static Picture decode_bmp(Evaluation *e, String file, int64_t channels) {
    host_check(file.size >= 32, "the BMP file is cut short");
    int64_t start = bmp_field(file, 10), height = bmp_field(file, 22),
            stored = (bmp_field(file, 28) & 0xffff) / 8;
    host_check(stored == 1 || stored == 3 || stored == 4,
               "the BMP file must have 8, 24 or 32 bits in a pixel");
    Picture p = {height < 0 ? -height : height, bmp_field(file, 18), channels ? channels : stored,
                 DT_U8};
    host_check(p.channels != 2 && (p.channels > 1 || stored == 1),
               "this BMP file does not give %" PRId64 " channels", p.channels);
    int64_t stride = round_up(int_max(p.width, 0) * stored, 4);
    host_check(start >= 0 && start <= (int64_t)file.size &&
                   p.height <= ((int64_t)file.size - start + 3) / int_max(stride, 1) &&
                   start + (p.height - 1) * stride + p.width * stored <= (int64_t)file.size,
               "the BMP file is cut short");
    picture_allocate(e, &p);
    uint8_t *out = p.data;
    for (int64_t y = 0; y < p.height; y++) {
        const uint8_t *pixel =
            (const uint8_t *)file.data + start + (height < 0 ? y : p.height - 1 - y) * stride;
        for (int64_t x = 0; x < p.width; x++, pixel += stored) {
            for (int c = 0; c < p.channels; c++) {
                *out++ = c == 3 ? (stored == 4 ? pixel[3] : 255) : pixel[stored == 1 ? 0 : 2 - c];
            }
        }
    }
    return p;
}

static Status infer_decode_picture(Inference *in) {
    host_match(in, "contents:string[]");
    int64_t channels = op_int(in->op, "channels", 0);
    DType dtype = op_dtype(in->op, "dtype", DT_U8);
    host_check(channels >= 0 && channels <= 4, "channels must be from 0 to 4");
    host_check(dtype == DT_U8 || dtype == DT_U16 || dtype == DT_F32,
               "dtype must be uint8, uint16 or float32");
    host_set_result(in, 0, dtype,
                    SHAPE(SIZE_UNKNOWN, SIZE_UNKNOWN, channels ? channels : SIZE_UNKNOWN));
    return OK;
}

static bool starts_with(String file, const char *magic) {
    return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

static Status eval_decode_picture(Evaluation *e) {
    String file = *operand_strings(e, 0);
    int64_t channels = op_int(e->op, "channels", 0);
    bool jpeg = starts_with(file, "\xff\xd8\xff"), png = starts_with(file, "\x89PNG");
    REQUIRE(!starts_with(file, "GIF8"), RN_UNSUPPORTED, "GIF files are not supported");
    host_check(jpeg || png || starts_with(file, "BM"), "\"%s\" is not a JPEG, PNG or BMP file",
               excerpt(file).text);
    Picture p = (jpeg ? decode_jpeg : png ? decode_png : decode_bmp)(e, file, channels);
    void *out = eval_result(e, 0, SHAPE(p.height, p.width, p.channels));
    DType dtype = e->results[0].dtype;
    if (dtype == p.dtype) {
        memcpy(out, p.data, tensor_bytes(&e->results[0]));
        return OK;
    }
    for (size_t i = 0, count = (size_t)tensor_count(&e->results[0]); i < count; i++) {
        unsigned value = p.dtype == DT_U16 ? ((const uint16_t *)(void *)p.data)[i]
                                           : p.data[i] * (png ? 257U : 256U);
        if (dtype == DT_F32) {
            ((float *)out)[i] = (float)value * (png ? 1.0f / 65535 : 1.0f / 255 / 256);
        } else {
            element_set_int(dtype, out, i, dtype == DT_U8 ? value >> 8 : value);
        }
    }
    return OK;
}

static Status infer_picture_shape(Inference *in) {
    host_match(in, "contents:string[] -> _[3]");
    in->results[0].dtype = op_dtype(in->op, "output_type", DT_I32);
    host_check(dtype_is_integer(in->results[0].dtype), "output_type must be an integer type");
    return OK;
}

static Status eval_picture_shape(Evaluation *e) {
    const struct jpeg_decompress_struct *info = &jpeg_open(e, *operand_strings(e, 0))->info;
    int64_t sizes[] = {info->image_height, info->image_width, info->num_components};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        element_set_int(e->results[0].dtype, e->results[0].data, i, sizes[i]);
    }
    return OK;
}
#endif

PICTURE_OP(decode_picture, OP_DYNAMIC, 1, 1);
PICTURE_OP(picture_shape, 0, 1, 1);

const OpDef *const pictures_ops[] = {&decode_picture_op, &picture_shape_op, NULL};

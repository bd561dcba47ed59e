// decode_picture(contents) {channels, dtype, ratio, dct_method, fancy_upscaling,
// try_recover_truncated, frames}: a JPEG, PNG, BMP or GIF file, whichever it is, as [height, width,
// channels]. With `frames` an axis of them comes first; without, an animation gives its first.
// Given a crop window as a second operand, only its columns of a JPEG file need hold pixels.
// picture_shape(contents) {output_type} reads only a JPEG file's header.
#include "base/budget.h"
#include "base/bytes.h"
#include "ops/host/picture.h"

#ifndef RUNNEL_MINIMAL
#include <inttypes.h>
#include <stdio.h>

#include <jerror.h>
#include <jpeglib.h>
#include <png.h>

void picture_allocate(Evaluation *e, Picture *p) {
    host_check(p->height > 0 && p->width > 0 && p->height <= MAX_PICTURE_BYTES &&
                   p->width <= MAX_PICTURE_BYTES &&
                   p->height * p->width * p->channels < MAX_PICTURE_BYTES / (p->later_frames + 1),
               "a picture of %" PRId64 " by %" PRId64 " pixels is empty or too large", p->width,
               p->height);
    p->data = host_scratch(e, (p->later_frames + 1) * p->height * p->width * p->channels,
                           dtype_size(p->dtype));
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

void jpeg_release(void *info) {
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

// Decodes only the blocks that a window touches, and returns their first column. Colours at their
// edges are upsampled without the blocks beside them, in TensorFlow too.
static int64_t jpeg_narrow(j_decompress_ptr info, const int32_t *window) {
    host_check(window[1] >= 0 && window[3] > 0 &&
                   (int64_t)window[1] + window[3] <= info->output_width,
               "crop_window is empty or outside the picture");
    JDIMENSION first = (JDIMENSION)window[1], width = (JDIMENSION)window[3];
    jpeg_crop_scanline(info, &first, &width);
    return first;
}

// For a file of several scans libjpeg holds every coefficient, at full size and outside any arena.
static void jpeg_check_room(Evaluation *e, j_decompress_ptr info) {
    size_t blocks = 0;
    for (int i = 0; jpeg_has_multiple_scans(info) && i < info->num_components; i++) {
        blocks += (size_t)info->comp_info[i].width_in_blocks * info->comp_info[i].height_in_blocks;
    }
    budget_check(arena_budget(e->scratch), blocks * sizeof(JBLOCK));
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
    jpeg_check_room(e, info);
    bool recover = op_bool(op, "try_recover_truncated", false);
    jpeg_start_decompress(info);
    int64_t first = 0;
    if (op->operand_count > 1) {
        first = jpeg_narrow(info, e->operands[1].data);
        memset(p.data, 0, (size_t)(p.height * p.width * channels));
    }
    uint8_t *line = inks ? host_scratch(e, p.width, 4) : NULL;
    for (int64_t y = 0; y < p.height; y++) {
        uint8_t *row = p.data + (y * p.width + first) * channels;
        jpeg_read_scanlines(info, inks ? &line : &row, 1);
        host_check(!jpeg->cut_short || recover, "the JPEG file is cut short");
        if (inks) {
            inks_to_rgb(line, row, info->output_width, info->saw_Adobe_marker);
        }
    }
    return p;
}

typedef struct Png {
    png_structp reader;
    png_infop info;
    String rest;
} Png;

static void png_fault(png_structp reader, const char *message) {
    (void)reader;
    status_unwind(fail(RN_INVALID_ARGUMENT, "the PNG file is damaged: %s", message));
}

static void png_note(png_structp reader, const char *message) {
    (void)reader;
    (void)message;
}

static void png_take(png_structp reader, png_bytep out, size_t size) {
    String *rest = png_get_io_ptr(reader);
    host_check(size <= rest->size, "the PNG file is cut short");
    copy_bytes(out, rest->data, size);
    *rest = string_part(*rest, size, rest->size);
}

static void png_release(void *context) {
    Png *png = context;
    png_destroy_read_struct(&png->reader, &png->info, NULL);
}

static Png *png_open(Evaluation *e, String file) {
    Png *png = NEW(e->scratch, Png);
    png->rest = file;
    arena_defer(e->scratch, png_release, png);
    png->reader = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, png_fault, png_note);
    png->info = png_create_info_struct(png->reader);
    if (!png->info) {
        status_unwind(status_out_of_memory());
    }
    png_set_read_fn(png->reader, &png->rest, png_take);
    png_read_info(png->reader, png->info);
    return png;
}

// Asks for the picture's channels and type. As in TensorFlow, an added alpha is the largest sample
// of the file's depth, and grey is mixed in linear light where the file states a gamma.
static void png_convert(const Png *png, const Picture *p) {
    png_structp reader = png->reader;
    int depth = png_get_bit_depth(reader, png->info);
    bool has_colour = png_get_color_type(reader, png->info) & PNG_COLOR_MASK_COLOR;
    png_set_expand(reader);
    if (p->channels % 2) {
        png_set_strip_alpha(reader);
    } else {
        png_set_add_alpha(reader, (1U << depth) - 1, PNG_FILLER_AFTER);
    }
    if (has_colour && p->channels < 3) {
        png_set_rgb_to_gray(reader, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
    } else if (!has_colour && p->channels >= 3) {
        png_set_gray_to_rgb(reader);
    }
    (p->dtype == DT_U16 ? png_set_swap : png_set_strip_16)(reader);
}

static Picture decode_png(Evaluation *e, String file, int64_t channels) {
    const Png *png = png_open(e, file);
    png_structp reader = png->reader;
    if (channels == 0) {
        channels = png_get_color_type(reader, png->info) == PNG_COLOR_TYPE_PALETTE
                       ? 3 + (png_get_valid(reader, png->info, PNG_INFO_tRNS) != 0)
                       : png_get_channels(reader, png->info);
    }
    bool wide = png_get_bit_depth(reader, png->info) == 16 && e->results[0].dtype != DT_U8;
    Picture p = {png_get_image_height(reader, png->info), png_get_image_width(reader, png->info),
                 channels, wide ? DT_U16 : DT_U8};
    picture_allocate(e, &p);
    png_convert(png, &p);
    int passes = png_set_interlace_handling(reader);
    png_read_update_info(reader, png->info);
    size_t stride = (size_t)(p.width * channels) * dtype_size(p.dtype);
    host_check(png_get_rowbytes(reader, png->info) == stride,
               "this PNG file does not give %" PRId64 " channels", channels);
    for (int64_t row = 0; row < passes * p.height; row++) {
        png_read_row(reader, p.data + row % p.height * stride, NULL);
        host_poll(e);
    }
    png_read_end(reader, NULL);
    return p;
}

static int64_t bmp_field(String file, size_t at) {
    return (int32_t)little_endian(file.data + at, 4);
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
    if (in->op->operand_count > 1) {
        host_match_operand(in, 1, "crop_window:i32[4]");
    }
    int64_t channels = op_int(in->op, "channels", 0);
    DType dtype = op_dtype(in->op, "dtype", DT_U8);
    host_check(channels >= 0 && channels <= 4, "channels must be from 0 to 4");
    host_check(dtype == DT_U8 || dtype == DT_U16 || dtype == DT_F32,
               "dtype must be uint8, uint16 or float32");
    Shape shape = SHAPE(SIZE_UNKNOWN, SIZE_UNKNOWN, channels ? channels : SIZE_UNKNOWN);
    host_set_result(in, 0, dtype,
                    op_bool(in->op, "frames", false) ? shape_join(SHAPE(SIZE_UNKNOWN), &shape, 0)
                                                     : shape);
    return OK;
}

static bool starts_with(String file, const char *magic) {
    return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

static Picture decode_animation(Evaluation *e, String file, int64_t channels) {
    host_check(channels == 0 || channels == 3, "a GIF file gives 3 channels");
    if (op_bool(e->op, "expand_animations", false)) {
        status_unwind(fail(RN_UNSUPPORTED, "a GIF file would give a result of another rank than "
                                           "other files do; set expand_animations to false"));
    }
    Picture p = decode_gif(e, file);
    host_check(!p.later_frames || op_attr(e->op, "frames") || op_attr(e->op, "expand_animations"),
               "the GIF file is an animation, but the op takes one picture");
    return p;
}

static Status eval_decode_picture(Evaluation *e) {
    String file = *operand_strings(e, 0);
    int64_t channels = op_int(e->op, "channels", 0);
    bool jpeg = starts_with(file, "\xff\xd8\xff"), png = starts_with(file, "\x89PNG");
    bool gif = starts_with(file, "GIF8");
    host_check(jpeg || png || gif || starts_with(file, "BM"),
               "\"%s\" is not a JPEG, PNG, BMP or GIF file", excerpt(file).text);
    Picture p = (jpeg  ? decode_jpeg
                 : png ? decode_png
                 : gif ? decode_animation
                       : decode_bmp)(e, file, channels);
    Shape shape = SHAPE(p.height, p.width, p.channels);
    void *out = eval_result(
        e, 0,
        op_bool(e->op, "frames", false) ? shape_join(SHAPE(p.later_frames + 1), &shape, 0) : shape);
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
            ((uint16_t *)out)[i] = (uint16_t)value;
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

PICTURE_OP(decode_picture, OP_DYNAMIC, VARIADIC, 1);
PICTURE_OP(picture_shape, 0, 1, 1);

const OpDef *const pictures_ops[] = {&decode_picture_op, &picture_shape_op, NULL};

// Encoding pictures as PNG and JPEG files.
#include "ops/host/picture.h"

#ifndef RUNNEL_MINIMAL
#include <stdio.h>

#include <jpeglib.h>
#include <png.h>

typedef struct Output {
    Evaluation *e;
    ARRAY(uint8_t) bytes;
} Output;

static void output_add(Output *out, const uint8_t *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ARRAY_PUSH(out->e->scratch, out->bytes, data[i]);
    }
}

static String output_take(Output *out) {
    String file = host_keep(out->e, out->bytes.at, out->bytes.count);
    out->bytes.count = 0;
    return file;
}

// The first of the operand's pictures.
static Picture operand_picture(const Evaluation *e) {
    Picture p = {operand_dim(e, 0, -3), operand_dim(e, 0, -2), operand_dim(e, 0, -1),
                 e->operands[0].dtype, e->operands[0].data};
    host_check(operand_count(e, 0) > 0 && p.height * p.width * p.channels < MAX_PICTURE_BYTES,
               "the picture is empty or too large");
    return p;
}

// ---- PNG ----

typedef struct PngWriter {
    png_structp png;
    png_infop info;
} PngWriter;

static void png_write_fault(png_structp png, const char *message) {
    (void)png;
    status_unwind(fail(RN_INVALID_ARGUMENT, "cannot encode the PNG file: %s", message));
}

static void png_put(png_structp png, png_bytep data, size_t size) {
    output_add(png_get_io_ptr(png), data, size);
}

static void png_writer_release(void *context) {
    PngWriter *w = context;
    png_destroy_write_struct(&w->png, &w->info);
}

static void write_png(Output *out, const Picture *p, int compression) {
    enum { ZLIB_MOST_MEMORY = 9 };
    static const int colours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                  PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    Arena *arena = arena_create(out->e->scratch);
    PngWriter *w = NEW(arena, PngWriter);
    arena_defer(arena, png_writer_release, w);
    w->png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, png_write_fault, png_write_fault);
    w->info = png_create_info_struct(w->png);
    if (!w->info) {
        status_unwind(status_out_of_memory());
    }
    png_set_write_fn(w->png, out, png_put, NULL);
    png_set_compression_level(w->png, compression);
    png_set_compression_mem_level(w->png, ZLIB_MOST_MEMORY);
    png_set_IHDR(w->png, w->info, (png_uint_32)p->width, (png_uint_32)p->height,
                 8 * (int)dtype_size(p->dtype), colours[p->channels - 1], PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(w->png, w->info);
    png_set_swap(w->png);
    for (int64_t y = 0; y < p->height; y++) {
        png_write_row(w->png, p->data + y * p->width * p->channels * dtype_size(p->dtype));
        host_poll(out->e);
    }
    png_write_end(w->png, NULL);
    arena_free(arena);
}

static Status infer_encode_png(Inference *in) {
    host_match(in, "image:T[...,?,?,?] -> string[...]");
    DType dtype = in->operands[0]->dtype;
    int64_t compression = op_int(in->op, "compression", -1);
    host_check(dtype == DT_U8 || dtype == DT_U16, "the image must be uint8 or uint16");
    host_check(compression >= -1 && compression <= 9, "compression must be from -1 to 9");
    return OK;
}

static Status eval_encode_png(Evaluation *e) {
    Picture p = operand_picture(e);
    host_check(p.channels <= 4, "a PNG file has 1 to 4 channels");
    Output out = {e};
    for (int64_t i = 0, count = tensor_count(&e->results[0]); i < count; i++) {
        p.data = element_at(&e->operands[0], i * p.height * p.width * p.channels);
        write_png(&out, &p, (int)op_int(e->op, "compression", -1));
        ((String *)e->results[0].data)[i] = output_take(&out);
    }
    return OK;
}

// ---- JPEG ----

typedef struct JpegWriter {
    struct jpeg_compress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    Output out;
    uint8_t block[4096];
} JpegWriter;

static void jpeg_write_fault(j_common_ptr info) {
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    status_unwind(fail(RN_INVALID_ARGUMENT, "cannot encode the JPEG file: %s", message));
}

static void jpeg_block_start(j_compress_ptr info) {
    JpegWriter *w = (JpegWriter *)info;
    w->destination.next_output_byte = w->block;
    w->destination.free_in_buffer = sizeof w->block;
}

static boolean jpeg_block_full(j_compress_ptr info) {
    JpegWriter *w = (JpegWriter *)info;
    output_add(&w->out, w->block, sizeof w->block);
    jpeg_block_start(info);
    return TRUE;
}

static void jpeg_block_last(j_compress_ptr info) {
    JpegWriter *w = (JpegWriter *)info;
    output_add(&w->out, w->block, sizeof w->block - w->destination.free_in_buffer);
}

static void jpeg_configure(j_compress_ptr info, const Op *op, const Picture *p, int quality) {
    static const char *const formats[] = {"", "grayscale", "rgb", NULL};
    static const char *const units[] = {"in", "cm", NULL};
    int format = op_choice(op, "format", formats, 0);
    host_check(p->channels == 1 || p->channels == 3, "a JPEG file has 1 or 3 channels");
    host_check(!format || (format == 1) == (p->channels == 1), "format does not suit the channels");
    info->image_width = (JDIMENSION)p->width;
    info->image_height = (JDIMENSION)p->height;
    info->input_components = (int)p->channels;
    info->in_color_space = p->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(info);
    info->optimize_coding = op_bool(op, "optimize_size", false);
    info->density_unit = (UINT8)(1 + op_choice(op, "density_unit", units, 0));
    info->X_density = (UINT16)op_int(op, "x_density", 300);
    info->Y_density = (UINT16)op_int(op, "y_density", 300);
    jpeg_set_quality(info, quality, TRUE);
    if (op_bool(op, "progressive", false)) {
        jpeg_simple_progression(info);
    }
    if (!op_bool(op, "chroma_downsampling", true)) {
        info->comp_info[0].h_samp_factor = info->comp_info[0].v_samp_factor = 1;
    }
}

static void jpeg_add_metadata(j_compress_ptr info, String xmp) {
    static const char name[] = "http://ns.adobe.com/xap/1.0/";
    jpeg_write_m_header(info, JPEG_APP0 + 1, (unsigned)(sizeof name + xmp.size));
    for (size_t i = 0; i < sizeof name + xmp.size; i++) {
        jpeg_write_m_byte(info, (uint8_t)(i < sizeof name ? name[i] : xmp.data[i - sizeof name]));
    }
}

// encode_jpeg(image, quality), with the other attributes of TensorFlow's.
static Status infer_encode_jpeg(Inference *in) {
    host_match(in, "image:u8[?,?,?] quality:I[] -> string[]");
    return OK;
}

static Status eval_encode_jpeg(Evaluation *e) {
    Picture p = operand_picture(e);
    int64_t quality = operand_int(e, 1);
    host_check(quality >= 0 && quality <= 100, "quality must be from 0 to 100");
    JpegWriter *w = NEW(e->scratch, JpegWriter);
    w->out.e = e;
    w->info.err = jpeg_std_error(&w->errors);
    w->errors.error_exit = jpeg_write_fault;
    arena_defer(e->scratch, jpeg_release, &w->info);
    jpeg_create_compress(&w->info);
    w->destination = (struct jpeg_destination_mgr){.init_destination = jpeg_block_start,
                                                   .empty_output_buffer = jpeg_block_full,
                                                   .term_destination = jpeg_block_last};
    w->info.dest = &w->destination;
    jpeg_configure(&w->info, e->op, &p, (int)quality);
    jpeg_start_compress(&w->info, TRUE);
    String xmp = op_string(e->op, "xmp_metadata", "");
    if (xmp.size) {
        jpeg_add_metadata(&w->info, xmp);
    }
    for (int64_t y = 0; y < p.height; y++) {
        uint8_t *row = p.data + y * p.width * p.channels;
        jpeg_write_scanlines(&w->info, &row, 1);
        host_poll(e);
    }
    jpeg_finish_compress(&w->info);
    *(String *)e->results[0].data = output_take(&w->out);
    return OK;
}
#endif

PICTURE_OP(encode_png, 0, 1, 1);
PICTURE_OP(encode_jpeg, 0, 2, 1);

const OpDef *const picture_writer_ops[] = {&encode_png_op, &encode_jpeg_op, NULL};

// Decoding GIF files as TensorFlow does: the canvas is as large as the largest frame, it starts
// black, and no frame is disposed of.
#include "ops/host/picture.h"

#ifndef RUNNEL_MINIMAL

typedef struct Frame {
    int64_t left, top, width, height;
    bool interlaced;
    int transparent; // an index of the palette, or -1
    int root_bits;
    String palette, blocks;
} Frame;
typedef ARRAY(Frame) Frames;

static const uint8_t *take(String *rest, size_t size) {
    host_check(size <= rest->size, "the GIF file is cut short");
    const char *start = rest->data;
    *rest = (String){start + size, rest->size - size};
    return (const uint8_t *)start;
}

static String take_palette(String *rest, int flags) {
    size_t size = flags & 0x80 ? (size_t)6 << (flags & 7) : 0;
    return (String){(const char *)take(rest, size), size};
}

// Blocks that each start with their length, up to an empty one.
static String take_blocks(String *rest) {
    const char *start = rest->data;
    for (size_t size = *take(rest, 1); size; size = *take(rest, 1)) {
        take(rest, size);
    }
    return (String){start, (size_t)(rest->data - start)};
}

static Frames find_frames(Evaluation *e, String rest) {
    enum { EXTENSION = '!', IMAGE = ',', TRAILER = ';', GRAPHIC_CONTROL = 0xf9 };
    int flags = take(&rest, 13)[10], transparent = -1;
    String palette = take_palette(&rest, flags);
    Frames frames = {0};
    // Some writers leave out the trailer.
    while (rest.size && *rest.data != TRAILER) {
        int tag = *take(&rest, 1);
        if (tag == EXTENSION) {
            int label = *take(&rest, 1);
            const uint8_t *block = (const uint8_t *)take_blocks(&rest).data;
            if (label == GRAPHIC_CONTROL && block[0] == 4) {
                transparent = block[1] & 1 ? block[4] : -1;
            }
            continue;
        }
        host_check(tag == IMAGE, "the GIF file is damaged: it has a block of an unknown kind");
        const uint8_t *h = take(&rest, 9);
        Frame frame = {h[0] | h[1] << 8, h[2] | h[3] << 8, h[4] | h[5] << 8,
                       h[6] | h[7] << 8, h[8] & 0x40,      transparent};
        frame.palette = h[8] & 0x80 ? take_palette(&rest, h[8]) : palette;
        frame.root_bits = *take(&rest, 1);
        frame.blocks = take_blocks(&rest);
        host_check(frame.root_bits <= 8 && frame.width && frame.height,
                   "the GIF file is damaged: a frame's header is wrong");
        ARRAY_PUSH(e->scratch, frames, frame);
        transparent = -1;
    }
    host_check(frames.count > 0, "the GIF file has no frames");
    return frames;
}

typedef struct Codes {
    String rest;
    int block_left, bit_count;
    uint32_t bits;
} Codes;

static int next_code(Codes *c, int width) {
    for (; c->bit_count < width; c->bit_count += 8, c->block_left--) {
        c->block_left = c->block_left ? c->block_left : *take(&c->rest, 1);
        c->bits |= (uint32_t)*take(&c->rest, 1) << c->bit_count;
    }
    int code = (int)(c->bits & ((1U << width) - 1));
    c->bits >>= width;
    c->bit_count -= width;
    return code;
}

// LZW. Each entry of the dictionary is a run of earlier output: one code's, and the next byte.
static void expand(const Frame *frame, uint8_t *out) {
    enum { MAX_CODE_BITS = 12, MAX_CODES = 1 << MAX_CODE_BITS };
    struct Run {
        int32_t start, size;
    } runs[MAX_CODES] = {0};
    Codes codes = {frame->blocks};
    int clear = 1 << frame->root_bits, next = clear + 2, width = frame->root_bits + 1;
    for (int32_t at = 0, count = (int32_t)(frame->width * frame->height); at < count;) {
        int code = next_code(&codes, width);
        if (code == clear) {
            next = clear + 2;
            width = frame->root_bits + 1;
            continue;
        }
        host_check(code < next && code != clear + 1, "the GIF file is damaged: a code is unknown");
        int32_t start = at;
        if (code < clear) {
            out[at++] = (uint8_t)code;
        } else {
            for (int32_t i = 0; i < runs[code].size && at < count; i++) {
                out[at++] = out[runs[code].start + i];
            }
        }
        if (next < MAX_CODES) {
            runs[next++] = (struct Run){start, at - start + 1};
            width += next > 1 << width;
        }
    }
}

static void draw_row(const Frame *frame, const uint8_t *indices, int64_t count, uint8_t *out) {
    for (int64_t x = 0; x < count; x++) {
        size_t entry = (size_t)3 * indices[x];
        if (indices[x] != frame->transparent) {
            host_check(entry < frame->palette.size, "the GIF file uses a colour that it lacks");
            memcpy(out + 3 * x, frame->palette.data + entry, 3);
        }
    }
}

static void draw(const Frame *frame, const uint8_t *indices, const Picture *p, uint8_t *canvas) {
    static const struct { int first, step; } passes[] = {{0, 1}, {0, 8}, {4, 8}, {2, 4}, {1, 2}};
    int64_t visible = int_min(frame->width, p->width - frame->left);
    for (int i = frame->interlaced; i < (frame->interlaced ? 5 : 1) && visible > 0; i++) {
        for (int64_t y = passes[i].first; y < frame->height; y += passes[i].step) {
            if (frame->top + y < p->height) {
                draw_row(frame, indices, visible,
                         canvas + 3 * ((frame->top + y) * p->width + frame->left));
            }
            indices += frame->width;
        }
    }
}

Picture decode_gif(Evaluation *e, String file) {
    Frames frames = find_frames(e, file);
    Picture p = {.channels = 3, .dtype = DT_U8, .later_frames = (int64_t)frames.count - 1};
    for (size_t i = 0; i < frames.count; i++) {
        p.height = int_max(p.height, frames.at[i].height);
        p.width = int_max(p.width, frames.at[i].width);
    }
    picture_allocate(e, &p);
    uint8_t *indices = host_scratch(e, p.height * p.width, 1);
    size_t size = (size_t)(p.height * p.width * 3);
    memset(p.data, 0, size);
    for (size_t i = 0; i < frames.count; i++) {
        uint8_t *canvas = p.data + i * size;
        if (i > 0) {
            memcpy(canvas, canvas - size, size);
        }
        expand(&frames.at[i], indices);
        draw(&frames.at[i], indices, &p, canvas);
        host_poll(e);
    }
    return p;
}
#endif

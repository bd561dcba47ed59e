// The pixels of picture files, for their decoders and encoders.
#pragma once

#include "ops/host/host.h"

#ifdef RUNNEL_MINIMAL
#define PICTURE_OP(op, flags, operand_count, result_count) ABSENT_OP(op, "picture codecs")
#else
#define PICTURE_OP HOST_OP
#endif

enum { MAX_PICTURE_BYTES = 1 << 29 }; // TensorFlow's limit

// Pixels of 8 or 16 bits, in scratch memory.
typedef struct Picture {
    int64_t height, width, channels;
    DType dtype;
    uint8_t *data;
    int64_t later_frames; // of an animation; they follow the first in `data`
} Picture;

// Unwinds where the picture is empty or too large.
void picture_allocate(Evaluation *e, Picture *p);
// Every frame as RGB, each drawn over the one before.
Picture decode_gif(Evaluation *e, String file);
// For arena_defer(): destroys a JPEG compressor or decompressor.
void jpeg_release(void *info);

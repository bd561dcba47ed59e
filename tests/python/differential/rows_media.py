"""Rows for signals, picture files, sampling, boxes and random numbers."""

import numpy as np
import tensorflow as tf

from .drawing import COMPLEX, INDICES, Case, Program, Sized, row
from .picture_files import PNG_FORMATS, PNG_GAMMAS, bitmap, gif, png
from .rows_text import one


@row(
    *(f"{kind}FFT{rank}" for kind in ("", "I", "R", "IR") for rank in ("", "2D", "3D")), spoil=False
)
def fourier(d):
    rank = int(d.op[-2]) if d.op.endswith("D") else 1
    lengths = [d.integer(1, 40 if rank == 1 else 7) for _ in range(rank)]
    dtype, batch = d.choice(*COMPLEX), d.shape(0, 2, empty=False)
    if "RFFT" not in d.op:
        return d.inputs(d.tensor(dtype, [*batch, *lengths]))
    shape = [*batch, *(length + d.integer(0, 1) for length in lengths)]
    if d.op.startswith("R"):
        return d.inputs(d.tensor(dtype.real_dtype, shape), d.either(lengths), Tcomplex=dtype)
    bins = np.fft.rfftn(d.tensor(tf.float64, [*batch, *lengths]), axes=range(-rank, 0))
    return d.inputs(bins.astype(dtype.as_numpy_dtype), d.either(lengths), Treal=dtype.real_dtype)


@row("AudioSpectrogram", spoil=False)
def spectrogram(d):
    audio = d.tensor(tf.float32, [d.integer(0, 300), d.integer(1, 2)], -1, 1)
    attrs = {
        "window_size": d.integer(2, 70),
        "stride": d.integer(1, 50),
        "magnitude_squared": d.chance(),
    }
    return d.inputs(audio, **attrs)


@row("Mfcc", spoil=False)
def mfcc(d):
    power = d.tensor(tf.float32, [d.integer(1, 2), d.integer(1, 4), d.choice(129, 257)], 0, 9)
    return d.inputs(
        power,
        d.either(d.choice(8000, 16000)),
        upper_frequency_limit=d.choice(4000.0, 3000.0),
        filterbank_channel_count=d.choice(20, 40),
        dct_coefficient_count=d.integer(1, 13),
    )


@row("EncodeWav", "DecodeWav")
def wave(d):
    audio = d.tensor(tf.float32, [d.integer(1, 30), d.integer(1, 3)], -1.2, 1.2)
    if d.op == "EncodeWav":
        return d.inputs(audio, d.either(16000))
    contents = tf.audio.encode_wav(audio, 8000).numpy()
    contents = contents[: d.integer(0, len(contents))] if d.chance(0.1) else contents
    attrs = {"desired_channels": d.choice(-1, 1, 4), "desired_samples": d.choice(-1, 5, 40)}
    return d.inputs(one(contents), **attrs)


def photo(d, channels):
    """Noise over gradients."""
    height, width = d.integer(1, 40), d.integer(1, 40)
    ramp = np.add.outer(np.arange(height) * 3, np.arange(width) * 2)[..., None]
    return (ramp + d.random.integers(0, 50, (height, width, channels))).astype(np.uint8)


def jpeg(d, pixels):
    options = {
        "progressive": d.chance(0.3),
        "chroma_downsampling": d.chance(),
        "quality": d.integer(40, 100),
    }
    return tf.io.encode_jpeg(pixels, **options).numpy()


@row("DecodeJpeg", "DecodeAndCropJpeg", "ExtractJpegShape")
def decode_jpeg(d):
    pixels = photo(d, d.choice(1, 3, 3))
    contents = jpeg(d, pixels)
    contents = contents[:30] if d.chance(0.05) else contents
    attrs = d.attrs(
        channels=d.choice(0, 1, 3),
        ratio=1 if "Crop" in d.op else d.choice(1, 1, 2, 8),
        fancy_upscaling=d.chance(0.7),
        dct_method=d.choice("", "INTEGER_FAST", "INTEGER_ACCURATE"),
    )
    corner = [d.integer(0, size - 1) for size in pixels.shape[:2]]
    window = corner + [
        d.integer(1, size - at) for size, at in zip(pixels.shape, corner, strict=False)
    ]
    return d.inputs(one(contents), *[d.either(window)] * ("Crop" in d.op), **attrs)


@row("DecodePng")
def decode_png(d):
    contents = png(d, d.choice(*PNG_FORMATS), gamma=d.choice(*PNG_GAMMAS), transparent=d.chance())
    attrs = {"channels": d.choice(0, 1, 3, 4), "dtype": d.choice(tf.uint8, tf.uint8, tf.uint16)}
    return d.inputs(one(contents), **attrs)


@row("DecodeBmp")
def decode_bmp(d):
    contents = bitmap(photo(d, d.choice(1, 3, 4)), top_down=d.chance())
    return d.inputs(one(contents), channels=d.choice(0, 3, 4))


@row("DecodeGif")
def decode_gif(d):
    contents = gif(d) if d.chance(0.8) else jpeg(d, photo(d, d.choice(1, 3)))
    cut = d.choice(None, None, None, -1, 20) if contents.startswith(b"GIF") else None
    return d.inputs(one(contents[:cut]))


@row("DecodeImage")
def decode_image(d):
    pixels = photo(d, 3)
    files = jpeg(d, pixels), png(d, d.choice(*PNG_FORMATS)), bitmap(pixels), gif(d), b"text"
    attrs = {"channels": d.choice(0, 3), "dtype": d.choice(tf.uint8, tf.uint16, tf.float32)}
    return d.inputs(one(d.choice(*files)), expand_animations=False, **attrs)


@row("EncodePng")
def encode_png(d):
    pixels = photo(d, d.integer(1, 5))
    pixels = pixels.astype(np.uint16) * 251 if d.chance(0.3) else pixels
    pixels = np.stack([pixels, pixels[::-1]]) if d.chance(0.3) else pixels
    return d.inputs(pixels, compression=d.integer(-1, 9))


@row("EncodeJpeg", "EncodeJpegVariableQuality")
def encode_jpeg(d):
    pixels, quality = photo(d, d.choice(1, 3, 3)), d.integer(0, 101)
    if d.op != "EncodeJpeg":
        return d.inputs(pixels, d.either(quality))
    return d.inputs(
        pixels,
        format=d.choice("", "", "rgb"),
        quality=quality,
        density_unit=d.choice("in", "cm"),
        x_density=d.choice(300, 72),
        xmp_metadata=d.choice("", "<x/>"),
        **{flag: d.chance() for flag in ("progressive", "optimize_size", "chroma_downsampling")},
    )


def pictures(d, dtype):
    return d.tensor(dtype, [2, d.integer(1, 9), d.integer(1, 9), d.integer(1, 3)], 0, 9)


@row("CropAndResize", spoil=False)
def crop_and_resize(d):
    count = d.size()
    return d.inputs(
        pictures(d, d.dtype()),
        d.random.uniform(-0.2, 1.2, [count, 4]).astype(np.float32),
        d.indices([count], 2, tf.int32),
        d.either([d.integer(1, 6), d.integer(1, 6)]),
        method=d.choice("bilinear", "nearest"),
        extrapolation_value=d.choice(0.0, -7.0),
    )


@row("ExtractGlimpse", "ExtractGlimpseV2")
def glimpse(d):
    op, images = getattr(tf.raw_ops, d.op), pictures(d, tf.float32) + 1
    noise = d.choice("zero", "zero", "uniform", "gaussian")
    attrs = {"centered": d.chance(), "normalized": d.chance()}
    offsets = d.tensor(tf.float32, [2, 2], *((-1, 1) if attrs["normalized"] else (-4, 6)))

    def function(x, size, at):
        plain = op(input=x, size=size, offsets=at, uniform_noise=False, noise="zero", **attrs)
        y = op(input=x, size=size, offsets=at, uniform_noise=False, noise=noise, **attrs)
        # Noise is random, but stays within the values of the picture.
        low, high = (f(x, [1, 2, 3], keepdims=True) for f in (tf.reduce_min, tf.reduce_max))
        return plain, tf.where(plain > 0, y, 0), (y >= low) & (y <= high)

    return Program(function, images, d.either([d.integer(1, 7), d.integer(1, 7)]), offsets)


@row("ScaleAndTranslate", slack=4, spoil=False)
def scale_and_translate(d):
    kernels = [
        "lanczos1",
        "lanczos3",
        "lanczos5",
        "gaussian",
        "box",
        "triangle",
        "keyscubic",
        "mitchellcubic",
    ]
    size = d.either([d.integer(1, 12), d.integer(1, 12)])
    scale, shift = d.tensor(tf.float32, [2], 0.3, 3), d.tensor(tf.float32, [2], -2, 2)
    attrs = {"kernel_type": d.choice(*kernels), "antialias": d.chance()}
    return d.inputs(pictures(d, d.dtype()), size, scale, shift, **attrs)


@row("ImageProjectiveTransformV2", "ImageProjectiveTransformV3", slack=4, spoil=False)
def projective_transform(d):
    dtype = d.dtype("dtype", among=(tf.float32, tf.float64))
    spread = np.array([0.5, 0.5, 3, 0.5, 0.5, 3, 0.02, 0.02])
    transforms = [1, 0, 0, 0, 1, 0, 0, 0] + spread * d.random.uniform(-1, 1, [d.integer(1, 2), 8])
    fill = [d.tensor(tf.float32, [])] * d.op.endswith("3")
    return d.inputs(
        pictures(d, dtype),
        transforms.astype(np.float32),
        d.either([d.integer(1, 9), d.integer(1, 9)]),
        *fill,
        interpolation=d.choice("NEAREST", "BILINEAR") if dtype == tf.float32 else "NEAREST",
        fill_mode=d.choice("CONSTANT", "REFLECT", "WRAP", "NEAREST"),
    )


def boxes(d, shape):
    corners = d.random.uniform(0, 0.8, [*shape, 2])
    return np.concatenate(
        [corners, corners + d.random.uniform(-0.1, 0.6, corners.shape)], -1
    ).astype(np.float32)


@row(*(f"NonMaxSuppression{form}" for form in ("", "V2", "V3", "V4", "V5", "WithOverlaps")))
def suppress(d):
    count = d.choice(0, 1, 9, 30)
    first = (
        d.tensor(tf.float32, [count, count], 0, 0.7) if "Overlaps" in d.op else boxes(d, [count])
    )
    operands = [first, d.tensor(tf.float32, [count], 0, 2), d.either(d.integer(0, 12))]
    operands += [
        d.either(value, tf.float32) for value in (d.choice(0.2, 0.5), 0.5, d.choice(0, 0.5))
    ]
    attrs = d.attrs(iou_threshold=0.3, pad_to_max_output_size=d.chance())
    return d.inputs(*operands[: len(d.definition.input_arg)], **attrs)


@row("CombinedNonMaxSuppression", spoil=False)
def combined_suppression(d):
    batch, count, classes = d.integer(1, 2), d.integer(1, 20), d.integer(1, 3)
    # TensorFlow leaves the order of equal scores to its sorting routine.
    scores = d.random.uniform(0, 1, [batch, count, classes]).astype(np.float32)
    limits = [d.either(d.integer(1, 8)) for _ in range(2)]
    thresholds = [d.either(value, tf.float32) for value in (0.3, 0.2)]
    operands = boxes(d, [batch, count, d.choice(1, classes)]), scores, *limits, *thresholds
    return d.inputs(*operands, pad_per_class=d.chance(), clip_boxes=d.chance())


# ---- Random numbers. With the same seeds, they are TensorFlow's own. ----


def seed(d):
    return Sized(d.tensor(d.choice(*INDICES), [2], -99, 99))


def random_arguments(d):
    """All but the seeds."""
    if "Multinomial" in d.op:
        logits = d.tensor(tf.float32, d.shape(2, 2, empty=False))
        return {
            "logits": logits,
            "num_samples": d.either(d.size()),
            "output_dtype": d.choice(*INDICES),
        }
    if d.op == "RandomShuffle":
        return {"value": d.tensor(tf.float32, d.shape(1, 2))}
    arguments = {"shape": d.either(d.shape(0, 3), d.choice(*INDICES))}
    if "UniformInt" in d.op:
        dtype = d.choice(*INDICES)
        return arguments | {
            "minval": d.tensor(dtype, [], -9, 0),
            "maxval": d.tensor(dtype, [], 1, 99),
        }
    return arguments | {"dtype": d.dtype("dtype")}


@row(
    *["RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"],
    "Multinomial",
    "RandomShuffle",
)
def stateful_random(d):
    op, arguments = (
        d.op,
        random_arguments(d) | {"seed": d.integer(1, 99), "seed2": d.integer(0, 99)},
    )
    names = [argument.name for argument in d.definition.input_arg]

    def function(*operands):
        drawn = getattr(tf.raw_ops, op)(**arguments | dict(zip(names, operands, strict=True)))
        # A shuffle's order is Runnel's own.
        return tf.sort(drawn, 0) if op == "RandomShuffle" else drawn

    # A kernel of eager mode would go on from where an earlier draw with these seeds stopped.
    return Program(function, *(arguments[name] for name in names), eager=False)


STATELESS = [
    "RandomUniform",
    "RandomUniformInt",
    "RandomUniformFullInt",
    "RandomNormal",
    "TruncatedNormal",
]


@row(
    *(f"Stateless{op}{version}" for op in STATELESS for version in ("", "V2")),
    "StatelessMultinomial",
    spoil=False,
)
def stateless_random(d):
    if not d.op.endswith("V2"):
        return random_arguments(d) | {"seed": seed(d)}
    key, counter = (Sized(d.random.integers(0, 2**64, count, np.uint64)) for count in (1, 2))
    return random_arguments(d) | {"key": key, "counter": counter, "alg": d.const(1)}


@row("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg", "StatelessRandomGetAlg")
def key_and_counter(d):
    return Case({} if d.op.endswith("GetAlg") else {"seed": seed(d)})

"""Cases that the drawn ones miss: the shapes of real models, and ops whose rows stay small.

A maker takes the side `n` of the case: most inputs have about n * n elements.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

Maker = Callable[[int], Any]
RANDOM = np.random.default_rng(0)
raw = tf.raw_ops


@dataclass
class Case:
    name: str
    function: Callable[..., Any]
    makers: tuple[Maker, ...]


def case(name: str, function: Callable[..., Any], *makers: Maker) -> Case:
    return Case(name, function, makers)


def numbers(dtype: str, *shape: int | str, low: float = 0.1, high: float = 0.9) -> Maker:
    """Uniform numbers; integers lie in [1, 100). "n" in the shape is the side, "q" a quarter."""

    def make(n: int) -> Any:
        sizes = [int({"n": n, "q": n // 4}.get(str(size), size)) for size in shape or ("n", "n")]
        if dtype == "bool":
            return RANDOM.random(sizes) < 0.5
        start, end = (low, high) if "float" in dtype else (1.0, 100.0)
        return RANDOM.uniform(start, end, sizes).astype(dtype)

    return make


def floats(*shape: int | str) -> Maker:
    return numbers("float32", *shape)


def indices(*shape: int | str) -> Maker:
    return lambda n: (numbers("float32", *shape, low=0, high=0.999)(n) * n).astype("int32")


def flat(maker: Maker) -> Maker:
    return lambda n: maker(n).ravel()


def encoded(encode: Callable[[Any], Any], maker: Maker) -> Maker:
    return lambda n: np.array(encode(maker(n)).numpy(), object)


def gradient(function: Callable[..., Any], index: int = 0) -> Callable[..., Any]:
    """That of the sum of the squared results, for one operand."""

    def of(*operands: Any) -> Any:
        y = function(*operands)
        return tf.gradients(y, operands[index], y)

    return of


def words(n: int) -> Any:
    texts = [f" Word{i} and {i * 7919 % 1000} ".encode() for i in range(n * n // 16)]
    return np.array(texts, dtype=object)


def digits(n: int) -> Any:
    return np.array([str(i * 0.37).encode() for i in range(n * n // 16)], dtype=object)


F = floats()
PICTURE = floats(1, "q", "q", 16)
PHOTO = floats(1, "n", "n", 3)
VOLUME = floats(1, 4, "q", "q", 8)
TYPES = ("float32", "int32", "int64", "int8")


def elementwise() -> Iterator[Case]:
    for dtype in TYPES:
        x = numbers(dtype)
        for target in sorted({*TYPES, "bool", "uint8"} - {dtype}):
            yield case(f"Cast {dtype} to {target}", partial(tf.cast, dtype=target), x)
    yield case("AddV2 row", tf.add, F, floats("n"))
    yield case("AddV2 column", tf.add, F, floats("n", 1))
    yield case("AddV2 outer", tf.add, floats("n"), floats("n", 1))
    yield case("Mul 3 channels", tf.multiply, PHOTO, floats(3))
    yield case("Range", lambda x: tf.range(x[0, 0], x[0, 0] + tf.size(x)), numbers("int32"))
    odd = numbers("float32", "n", 7, 101, low=-3, high=3)
    yield case("Gelu", tf.nn.gelu, odd)
    yield case("Swish", tf.nn.silu, odd)
    yield case("Mish", lambda x: x * tf.tanh(tf.nn.softplus(x)), odd)
    yield case("Mul by pixel", tf.multiply, PHOTO, floats(1, "n", "n", 1))


def reductions() -> Iterator[Case]:
    kinds = {"Sum": tf.reduce_sum, "Max": tf.reduce_max, "Mean": tf.reduce_mean}
    for dtype in TYPES:
        x = numbers(dtype)
        for axis in (0, 1):
            for name, reduce in {**kinds, "ArgMax": tf.argmax, "Cumsum": tf.cumsum}.items():
                if (name, dtype) != ("Mean", "int8"):
                    yield case(f"{name} {dtype} axis {axis}", partial(reduce, axis=axis), x)
        yield case(f"TopKV2 {dtype} 5", partial(tf.math.top_k, k=5), x)
    for name, reduce in {**kinds, "ArgMax": tf.argmax}.items():
        yield case(f"{name} 3 channels", partial(reduce, axis=3), PHOTO)
    yield case("Mean of pixels", partial(tf.reduce_mean, axis=(1, 2)), PHOTO)
    yield case("Sum of all", tf.reduce_sum, F)
    for axis in (0, 1):
        yield case(f"Any axis {axis}", partial(tf.reduce_any, axis=axis), numbers("bool"))
    yield case("TopKV2 all", tf.sort, F)
    yield case("Softmax", tf.nn.softmax, F)
    yield case("Softmax 3 channels", tf.nn.softmax, PHOTO)
    yield case("LogSoftmax", tf.nn.log_softmax, F)
    yield case("Softmax 10 classes", tf.nn.softmax, floats("n", 77, 10))
    yield case("TopKV2 100 of one row", partial(tf.math.top_k, k=100), flat(F))
    yield case(
        "Max of uint8 pixels", partial(tf.reduce_max, axis=(0, 1)), numbers("uint8", "n", "n", 3)
    )
    yield case("Moments", partial(tf.nn.moments, axes=[-1]), floats("n", 7, 101))
    yield case("LRN", tf.nn.lrn, PICTURE)
    segments = partial(tf.math.unsorted_segment_sum, num_segments=1024)
    yield case("UnsortedSegmentSum rows", segments, F, indices("n"))
    yield case("UnsortedSegmentSum elements", segments, F, indices())
    yield case("SegmentSum", tf.math.segment_sum, F, lambda n: np.sort(indices("n")(n)))
    yield case("Bincount", tf.math.bincount, indices())
    yield case("Unique", tf.unique, flat(indices()))
    yield case("Where", tf.where, numbers("bool"))
    yield case("Bucketize", lambda x: raw.Bucketize(input=x, boundaries=[0.2, 0.4, 0.6, 0.8]), F)
    yield case("LowerBound", tf.searchsorted, lambda n: np.sort(F(n)), F)


def movement() -> Iterator[Case]:
    for dtype in ("float32", "int64", "int8"):
        x = numbers(dtype)
        yield case(f"Transpose {dtype}", tf.transpose, x)
        yield case(f"ReverseV2 {dtype}", lambda x: x[:, ::-1], x)
        yield case(f"StridedSlice {dtype}", lambda x: x[1::2, ::2], x)
        yield case(f"GatherV2 {dtype} rows", tf.gather, x, indices("n"))
        yield case(f"GatherV2 {dtype} columns", partial(tf.gather, axis=1), x, indices("n"))
        yield case(f"Pack {dtype}", lambda x, y: tf.stack([x, y], -1), x, x)
    yield case("Transpose to planes", partial(tf.transpose, perm=(0, 3, 1, 2)), PHOTO)
    yield case("Transpose to pixels", partial(tf.transpose, perm=(1, 2, 0)), floats(3, "n", "n"))
    yield case("ReverseV2 channels", lambda x: x[..., ::-1], PHOTO)
    yield case("ConcatV2", lambda x, y: tf.concat([x, y], 1), F, F)
    yield case("Split", lambda x: tf.split(x, 4, 1), F)
    yield case("Tile", lambda x: tf.tile(x, [2, 2]), F)
    yield case("Roll", lambda x: tf.roll(x, 3, 1), F)
    for mode in ("CONSTANT", "REFLECT"):
        border = [[0, 0], [2, 2], [2, 2], [0, 0]]
        yield case(f"Pad {mode.lower()}", partial(tf.pad, paddings=border, mode=mode), PHOTO)
    yield case("DepthToSpace", partial(tf.nn.depth_to_space, block_size=2), PICTURE)
    yield case("SpaceToDepth", partial(tf.nn.space_to_depth, block_size=2), PHOTO)
    yield case("GatherNd", tf.gather_nd, F, indices("n", "q", 2))
    scatter = tf.tensor_scatter_nd_add
    yield case("TensorScatterAdd", scatter, F, indices("n", "q", 2), floats("n", "q"))
    yield case("OneHot", partial(tf.one_hot, depth=100), indices("n", 8))
    yield case("MatrixBandPart", lambda x: tf.linalg.band_part(x, -1, 0), F)
    yield case("MatrixDiagV3", tf.linalg.diag, floats("n"))
    yield case("ReverseSequence", partial(tf.reverse_sequence, seq_axis=1), F, indices("n"))
    yield case("DynamicPartition", lambda x, i: tf.dynamic_partition(x, i % 2, 2), F, indices("n"))


def warp(x: Any) -> Any:
    return raw.ImageProjectiveTransformV3(
        images=x,
        transforms=[[0.9, 0.1, 2, -0.1, 0.9, 3, 0, 0]],
        output_shape=x.shape[1:3],
        fill_value=0.0,
        interpolation="BILINEAR",
    )


def pictures() -> Iterator[Case]:
    for kind, x in (("16 channels", PICTURE), ("3 channels", PHOTO)):
        yield case(f"MaxPool {kind}", lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"), x)
        yield case(f"AvgPool {kind}", lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID"), x)
        for method in ("nearest", "bilinear", "bicubic", "area"):
            resize = partial(tf.image.resize, size=(224, 224), method=method)
            yield case(f"Resize {method} {kind}", resize, x)
        shrink = partial(tf.image.resize, size=(100, 100), antialias=True)
        yield case(f"ScaleAndTranslate {kind}", shrink, x)
        yield case(f"ImageProjectiveTransformV3 {kind}", warp, x)
    max_pool = partial(tf.nn.max_pool, ksize=2, strides=2, padding="SAME")
    avg_pool = partial(tf.nn.avg_pool, ksize=2, strides=2, padding="SAME")
    for name, pool in (("MaxPool", max_pool), ("AvgPool", avg_pool)):
        yield case(f"{name}3D", pool, VOLUME)
        yield case(f"{name}Grad", gradient(pool), PICTURE)
        yield case(f"{name}3DGrad", gradient(pool), VOLUME)
    yield case("MaxPoolWithArgmax", lambda x: tf.nn.max_pool_with_argmax(x, 2, 2, "SAME"), PICTURE)
    dilate = partial(raw.Dilation2D, strides=[1] * 4, rates=[1] * 4, padding="SAME")
    yield case("Dilation2D", lambda x, f: dilate(input=x, filter=f), PICTURE, floats(3, 3, 16))
    for method in ("nearest", "bilinear", "bicubic"):
        enlarge = partial(tf.image.resize, size=(300, 300), method=method)
        yield case(f"Resize {method} up", enlarge, PICTURE)
        yield case(f"Resize {method} gradient", gradient(enlarge), PICTURE)
    glimpse = partial(tf.image.extract_glimpse, size=(200, 200), noise="zero")
    yield case("ExtractGlimpseV2", lambda x: glimpse(x, offsets=[[0.1, 0.2]]), PHOTO)
    yield case("RGBToHSV", tf.image.rgb_to_hsv, PHOTO)
    yield case("AdjustContrastv2", lambda x: tf.image.adjust_contrast(x, 1.5), PHOTO)
    yield case("AdjustHue", lambda x: tf.image.adjust_hue(x, 0.2), PHOTO)
    patches = {"sizes": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "rates": [1] * 4, "padding": "SAME"}
    yield case("ExtractImagePatches", partial(tf.image.extract_patches, **patches), PICTURE)


def products() -> Iterator[Case]:
    for dtype in ("float32", "int32"):
        yield case(f"MatMul {dtype}", tf.matmul, numbers(dtype, "q", "n"), numbers(dtype, "n", "q"))
    yield case("MatMul by vector", tf.linalg.matvec, F, floats("n"))
    yield case("BatchMatMulV2", tf.matmul, floats("q", 8, 8), floats("q", 8, 8))
    convolve = partial(tf.nn.conv2d, strides=1, padding="SAME")
    yield case("Conv2D", convolve, PICTURE, floats(3, 3, 16, 16))
    depthwise = partial(tf.nn.depthwise_conv2d, strides=[1] * 4, padding="SAME")
    yield case("DepthwiseConv2dNative", depthwise, PICTURE, floats(3, 3, 16, 1))
    yield case("Einsum", partial(tf.einsum, "ijk,ikl->ijl"), *[floats(4, "q", "q")] * 2)
    spatial = {"strides": [1] * 5, "padding": "SAME"}
    yield case("Conv3D", partial(tf.nn.conv3d, **spatial), VOLUME, floats(3, 3, 3, 8, 8))
    yield case("Conv2DBackpropInput", gradient(convolve, 0), PICTURE, floats(3, 3, 16, 16))
    yield case("Conv2DBackpropFilter", gradient(convolve, 1), PICTURE, floats(3, 3, 16, 16))
    for index, name in enumerate(("Input", "Filter")):
        name = f"DepthwiseConv2dNativeBackprop{name}"
        yield case(name, gradient(depthwise, index), PICTURE, floats(3, 3, 16, 1))


def matrices() -> Iterator[Case]:
    def dominant(n: int) -> Any:
        x = floats("q", "q")(n)
        return (x + x.T) / n + np.eye(n // 4, dtype="float32")

    linalg = tf.linalg
    for name, function in {
        "MatrixInverse": linalg.inv,
        "MatrixDeterminant": linalg.det,
        "Cholesky": linalg.cholesky,
        "Qr": lambda x: tf.abs(linalg.qr(x)[1]),
        "Svd": partial(linalg.svd, compute_uv=False),
        "SelfAdjointEigV2": linalg.eigvalsh,
    }.items():
        yield case(f"{name} of one matrix", function, dominant)
    for name, solve in (("Solve", linalg.solve), ("TriangularSolve", linalg.triangular_solve)):
        yield case(f"Matrix{name} of one matrix", solve, dominant, floats("q", "q"))


def signals() -> Iterator[Case]:
    def spectrum(*shape: int | str) -> Maker:
        return lambda n: (floats(*shape)(n) + 1j * floats(*shape)(n)).astype("complex64")

    yield case("RFFT rows", tf.signal.rfft, F)
    yield case("RFFT 400", tf.signal.rfft, floats("n", 400))
    yield case("RFFT of one row", tf.signal.rfft, flat(F))
    yield case("IRFFT rows", tf.signal.irfft, spectrum("n", 257))
    yield case("FFT2D of one plane", tf.signal.fft2d, spectrum("n", "n"))
    yield case("STFT", lambda x: tf.abs(tf.signal.stft(x, 200, 80)), flat(F))
    sound = floats("n", "n")
    spectrogram = partial(raw.AudioSpectrogram, window_size=200, stride=160)
    yield case("AudioSpectrogram", lambda x: spectrogram(input=tf.reshape(x, [-1, 1])), sound)
    yield case("Mfcc", lambda x: raw.Mfcc(spectrogram=x, sample_rate=16000), floats(1, "n", 257))
    encode_wav = partial(tf.audio.encode_wav, sample_rate=16000)
    yield case("EncodeWav", lambda x: encode_wav(tf.reshape(x, [-1, 1])), sound)
    yield case("DecodeWav", tf.audio.decode_wav, encoded(encode_wav, lambda n: F(n).reshape(-1, 2)))
    for name, decode in {
        "CTCGreedyDecoder": tf.nn.ctc_greedy_decoder,
        "CTCBeamSearchDecoder": partial(tf.nn.ctc_beam_search_decoder, beam_width=10),
    }.items():
        logits = numbers("float32", "q", 4, 30, low=-9, high=9)
        yield case(name, lambda x, f=decode: f(x, [x.shape[0]] * 4)[0][0].values, logits)


def detection() -> Iterator[Case]:
    def boxes(*shape: int | str) -> Maker:
        def make(n: int) -> Any:
            corners = floats(*shape, 2)(n)
            return np.concatenate([corners, corners + floats(*shape, 2)(n) / 5], -1)

        return make

    suppress = partial(tf.image.non_max_suppression, max_output_size=300)
    many = (lambda n: boxes("n", 16)(n).reshape(-1, 4)), flat(floats("n", 16))
    yield case("NonMaxSuppressionV3", suppress, *many)
    soft = partial(tf.image.non_max_suppression_with_scores, max_output_size=100)
    yield case("NonMaxSuppressionV5", partial(soft, soft_nms_sigma=0.5), *many)
    limits = {"max_output_size_per_class": 20, "max_total_size": 50}
    combined = partial(tf.image.combined_non_max_suppression, **limits)
    yield case("CombinedNonMaxSuppression", combined, boxes(2, "n", 1), floats(2, "n", 40))
    for kind, x in (("16 channels", PICTURE), ("3 channels", PHOTO)):
        yield case(
            f"CropAndResize {kind}",
            lambda x, b: tf.image.crop_and_resize(x, b, [0] * b.shape[0], (28, 28)),
            x,
            boxes("q"),
        )


def files() -> Iterator[Case]:
    def pixels(n: int) -> Any:
        ramp = np.add.outer(np.arange(n), np.arange(n))[..., None] // 8
        return (ramp + numbers("uint8", "n", "n", 3)(n) // 16).astype("uint8")

    for kind in ("jpeg", "png"):
        encode, decode = (getattr(tf.io, f"{way}_{kind}") for way in ("encode", "decode"))
        yield case(f"Encode{kind.title()}", encode, pixels)
        yield case(f"Decode{kind.title()}", decode, encoded(encode, pixels))
    columns = partial(tf.io.decode_csv, record_defaults=[0.0, 0, ""])
    yield case("DecodeCSV", columns, lambda n: digits(n) + b",12," + words(n))


def strings() -> Iterator[Case]:
    text = tf.strings
    yield case("StringToHashBucketFast", lambda x: text.to_hash_bucket_fast(x, 1000), words)
    yield case("StringLower", text.lower, words)
    yield case("StringStrip", text.strip, words)
    yield case("StringLength", text.length, words)
    yield case("StringJoin", lambda x, y: text.join([x, y], "-"), words, words)
    yield case("StringSplitV2", lambda x: raw.StringSplitV2(input=x, sep=" ").values, words)
    yield case("Substr", lambda x: text.substr(x, 1, 4), words)
    yield case("StaticRegexReplace", lambda x: text.regex_replace(x, "[0-9]+", "#"), words)
    yield case("StringToNumber", text.to_number, digits)
    yield case("AsString", text.as_string, floats("n", 16))
    yield case("Equal string", tf.equal, words, words)


def all_cases() -> Iterator[Case]:
    numeric = elementwise, reductions, movement, pictures, products, matrices
    for family in (*numeric, signals, detection, files, strings):
        yield from family()

"""The ops that the sweep times, each as a function and the makers of its inputs.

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


def words(n: int) -> Any:
    texts = [f" Word{i} and {i * 7919 % 1000} ".encode() for i in range(n * n // 16)]
    return np.array(texts, dtype=object)


def digits(n: int) -> Any:
    return np.array([str(i * 0.37).encode() for i in range(n * n // 16)], dtype=object)


F = floats()
PICTURE = floats(1, "q", "q", 16)
PHOTO = floats(1, "n", "n", 3)
TYPES = ("float32", "int32", "int64", "int8")

FLOAT_UNARY = """Acos Asin Asinh Atan Atanh Ceil Cos Cosh Digamma Erf Erfc Erfinv Exp Expm1 Floor
    IsFinite IsNan Lgamma Log Log1p Ndtri Reciprocal Rint Round Rsqrt Sigmoid Sin Sinh Sqrt
    Tan Tanh"""
ACTIVATIONS = "Elu LeakyRelu Relu Relu6 Selu Softplus Softsign"
FLOAT_BINARY = "Atan2 DivNoNan MulNoNan RealDiv SquaredDifference Xdivy Xlogy"
BINARY = "AddV2 Sub Mul Maximum Minimum Equal Less FloorDiv FloorMod"
BITWISE = "BitwiseAnd BitwiseXor LeftShift RightShift"


def positional(name: str, *arguments: str) -> Callable[..., Any]:
    return lambda *values: getattr(raw, name)(**dict(zip(arguments, values, strict=True)))


def elementwise() -> Iterator[Case]:
    for name in FLOAT_UNARY.split():
        yield case(name, positional(name, "x"), F)
    for name in ACTIVATIONS.split():
        yield case(name, positional(name, "features"), numbers("float32", low=-3, high=3))
    for name in [*FLOAT_BINARY.split(), "Pow"]:
        yield case(name, positional(name, "x", "y"), F, F)
    for dtype in TYPES:
        x = numbers(dtype)
        for name in BINARY.split() + ([] if dtype == "float32" else BITWISE.split()):
            yield case(f"{name} {dtype}", positional(name, "x", "y"), x, x)
        for name in ("Abs", "Neg", "Sign", "Square"):
            yield case(f"{name} {dtype}", positional(name, "x"), x)
        yield case(f"SelectV2 {dtype}", tf.where, numbers("bool"), x, x)
        for target in {*TYPES, "bool", "uint8"} - {dtype}:
            yield case(f"Cast {dtype} to {target}", partial(tf.cast, dtype=target), x)
    yield case("LogicalAnd", tf.logical_and, numbers("bool"), numbers("bool"))
    yield case("LogicalNot", tf.logical_not, numbers("bool"))
    yield case("AddN", lambda *terms: tf.add_n(terms), F, F, F)
    yield case("AddV2 row", tf.add, F, floats("n"))
    yield case("AddV2 column", tf.add, F, floats("n", 1))
    yield case("AddV2 outer", tf.add, floats("n"), floats("n", 1))
    yield case("Mul 3 channels", tf.multiply, PHOTO, floats(3))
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


def pictures() -> Iterator[Case]:
    for kind, x in (("16 channels", PICTURE), ("3 channels", PHOTO)):
        yield case(f"MaxPool {kind}", lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"), x)
        yield case(f"AvgPool {kind}", lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID"), x)
        for method in ("nearest", "bilinear", "bicubic", "area"):
            resize = partial(tf.image.resize, size=(224, 224), method=method)
            yield case(f"Resize {method} {kind}", resize, x)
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
    yield case("RFFT", tf.signal.rfft, F)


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
    for family in (elementwise, reductions, movement, pictures, products, strings):
        yield from family()

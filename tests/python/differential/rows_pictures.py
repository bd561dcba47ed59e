"""Rows for convolutions, pooling, normalisation, resizing and colours, and their gradients."""

import numpy as np
import tensorflow as tf

from .drawing import FLOATS, Case, Const, Sized, row
from .harness import Node, array_of


class Window:
    """The geometry of a drawn window over a picture, with channels last."""

    def __init__(self, d, spatial, dilate=True, explicit=False):
        self.taps = [d.choice(1, 2, 3, 3, 5 if spatial == 2 else 2) for _ in range(spatial)]
        self.strides = [d.choice(1, 1, 2, 3) for _ in self.taps]
        if spatial == 3:  # Eigen shifts a SAME window whose stride skips two planes, unlike oneDNN
            self.strides = np.minimum(self.strides, np.add(self.taps, 1)).tolist()
        dilate = dilate and d.chance(0.3)
        self.dilations = [d.integer(1, 3) if dilate else 1 for _ in self.taps]
        extents = (np.array(self.taps) - 1) * self.dilations + 1
        self.space = [int(extent) + d.integer(0, 20 if spatial == 2 else 4) for extent in extents]
        self.attrs = {"padding": d.choice("SAME", "VALID"), "strides": full(self.strides)}
        room = self.space - extents
        if explicit and d.chance(0.25):
            pads = np.array([[d.integer(0, tap - 1) for _ in range(2)] for tap in self.taps])
            self.attrs["padding"] = "EXPLICIT"
            self.attrs["explicit_paddings"] = [0, 0, *pads.ravel().tolist(), 0, 0]
            room += pads.sum(1)
        if self.attrs["padding"] == "SAME":
            room = np.array(self.space) - 1
        self.positions = (room // self.strides + 1).tolist()


def full(spatial):
    return [1, *spatial, 1]


def channel_count(d):
    return d.choice(1, 2, 3, 4, 8, 17, 32)


def to_first(values):
    return [values[0], values[-1], *values[1:-1]]


def undilated(op, arguments):
    """A convolution or its gradient, which TensorFlow cannot dilate, by a filter with gaps."""
    rates = arguments["dilations"][1:-1]
    taps = tuple(slice(None, None, rate) for rate in rates)
    given = arguments.get("filter")
    shape = np.array(array_of(given).shape if given else array_of(arguments["filter_sizes"]))
    shape[:-2] = (shape[:-2] - 1) * rates + 1
    if given:
        spread = np.zeros(shape, array_of(given).dtype)
        spread[taps] = array_of(given)
    changed = {"filter": spread} if given else {"filter_sizes": shape.astype(np.int32)}
    (result,) = Node(
        op, Case(arguments | changed | {"dilations": full([1] * len(rates))})
    ).expected()
    return [result if given else result[taps]]


def in_either_layout(d, arguments, pictures, shapes=(), outputs=None):
    """The case, or now and then the same with channels first, judged by channels last.

    `pictures` and `shapes` name the operands that have a layout; so has output 0, if the first of
    `pictures` is "output".
    """
    is_dilated = max(arguments.get("dilations", [1])) > 1
    if is_dilated and d.op != "Conv2D":
        return Case(arguments, lambda: undilated(d.op, arguments))
    if not d.attrs(data_format=True) or d.chance(0.75):
        return Case(arguments, outputs=outputs)
    moved = dict(arguments)
    for name in set(pictures) & set(arguments):
        x = np.moveaxis(array_of(arguments[name]), -1, 1)
        moved[name] = Sized(x) if isinstance(arguments[name], Sized) else x
        moved["data_format"] = "NCHW" if x.ndim == 4 else "NCDHW"
    for name in {"strides", "dilations", "ksize", *shapes} & set(arguments):
        entries = to_first(array_of(arguments[name]).tolist())
        moved[name] = entries if isinstance(arguments[name], list) else d.const(entries)
    if "explicit_paddings" in arguments:
        pairs = np.reshape(arguments["explicit_paddings"], [-1, 2]).tolist()
        moved["explicit_paddings"] = np.ravel(to_first(pairs)).tolist()

    def reference():
        results = Node(d.op, Case(arguments, outputs=outputs)).expected()
        if pictures[0] == "output":
            results[0] = np.moveaxis(results[0], -1, 1)
        return results

    return Case(moved, reference, outputs)


def convolution_operands(d, spatial, dtype):
    """The input, filter and gradient of a convolution, and its attributes."""
    depthwise = "Depthwise" in d.op
    old = d.op in ("Conv3DBackpropInput", "Conv3DBackpropFilter")
    window = Window(d, spatial, not depthwise and not old, explicit=spatial == 2)
    while depthwise and window.strides[0] != window.strides[1]:
        window = Window(d, spatial, dilate=False, explicit=True)
    batch, channels, outputs = d.choice(1, 1, 2, 3), channel_count(d), channel_count(d)
    groups = d.choice(1, 1, 1, 2, 3) if d.op == "Conv2D" else 1
    if depthwise:
        outputs = d.choice(1, 1, 2)
    x = d.tensor(dtype, [batch, *window.space, channels * groups], -1, 1)
    weights = d.weights(dtype, [*window.taps, channels, outputs * groups])
    depth = outputs * (channels if depthwise else groups)
    gradient = d.tensor(dtype, [batch, *window.positions, depth], -1, 1)
    attrs = window.attrs | d.attrs(dilations=full(window.dilations))
    return Sized(x) if groups > 1 else x, weights, gradient, attrs


def spatial_rank(d):
    return 3 if "3D" in d.op or "Volume" in d.op else 2


@row("Conv2D", "Conv3D", "DepthwiseConv2dNative", slack=2, spoil=False)
def convolution(d):
    x, weights, _, attrs = convolution_operands(d, spatial_rank(d), d.dtype())
    return in_either_layout(d, d.inputs(x, weights, **attrs), ("output", "input"))


@row("Conv", slack=2, spoil=False)
def general_convolution(d):
    x, weights, _, attrs = convolution_operands(d, d.integer(2, 3), d.dtype())
    if x.ndim == 5:
        attrs["dilations"] = full([1] * 3)
    if d.chance():
        return d.inputs(np.stack([x, -x]), weights, batch_dims=2, **attrs)
    return d.inputs(x, weights, **attrs)


@row(
    *["Conv2DBackpropInput", "Conv3DBackpropInput", "Conv3DBackpropInputV2"],
    "DepthwiseConv2dNativeBackpropInput",
    slack=2,
    spoil=False,
)
def backprop_input(d):
    x, weights, gradient, attrs = convolution_operands(d, spatial_rank(d), d.dtype())
    first = x if d.op == "Conv3DBackpropInput" else d.either(x.shape)
    arguments = d.inputs(first, weights, gradient, **attrs)
    return in_either_layout(d, arguments, ("output", "out_backprop"), ["input_sizes"])


@row(
    *["Conv2DBackpropFilter", "Conv3DBackpropFilter", "Conv3DBackpropFilterV2"],
    "DepthwiseConv2dNativeBackpropFilter",
    slack=4,
    spoil=False,
)
def backprop_filter(d):
    x, weights, gradient, attrs = convolution_operands(d, spatial_rank(d), d.dtype())
    second = weights if d.op == "Conv3DBackpropFilter" else d.const(weights.value.shape)
    return in_either_layout(d, d.inputs(x, second, gradient, **attrs), ("input", "out_backprop"))


@row("_FusedConv2D")
def fused_convolution(d):
    x, weights, gradient, attrs = convolution_operands(d, 2, tf.float32)
    statistics = [Const(d.tensor(tf.float32, gradient.shape[-1:], 0.5, 2)) for _ in range(4)]
    is_bias = d.chance()

    def reference():
        y = tf.raw_ops.Conv2D(input=x, filter=weights.value, **attrs)
        scale, offset, mean, variance = (each.value for each in statistics)
        if is_bias:
            return tf.nn.relu(y + scale)
        return tf.nn.relu(tf.nn.batch_normalization(y, mean, variance, offset, scale, 0.0001))

    extra = statistics[:1] if is_bias else statistics
    fused = ["BiasAdd" if is_bias else "FusedBatchNorm", "Relu"]
    arguments = d.inputs(x, weights, extra, [], fused_ops=fused, num_args=len(extra), **attrs)
    return Case(arguments, reference)


@row("FusedPadConv2D", "FusedResizeAndPadConv2D", slack=2, spoil=False)
def fused_pad_convolution(d):
    dtype, channels = d.dtype(among=FLOATS[: 3 if "Resize" in d.op else 4]), d.integer(1, 4)
    # TensorFlow's kernel reuses the first picture's rows for the next, so the batch is one.
    x = d.tensor(dtype, [1, d.integer(3, 9), d.integer(3, 9), channels], -1, 1)
    pads = [[0, 0], *([d.integer(0, 2), d.integer(0, 2)] for _ in range(2)), [0, 0]]
    size = [d.either([d.integer(3, 9), d.integer(3, 9)])] if "Resize" in d.op else []
    weights = d.weights(dtype, [3, 3, channels, d.integer(1, 4)])
    attrs = d.attrs(
        mode=d.choice("REFLECT", "SYMMETRIC"),
        strides=full([d.integer(1, 2)] * 2),
        padding=d.choice("SAME", "VALID"),
        resize_align_corners=d.chance(),
    )
    return d.inputs(x, *size, d.either(pads), weights, **attrs)


def pooling_operands(d):
    window = Window(d, spatial_rank(d), False, bool(d.attrs(explicit_paddings=True)))
    dtype, batch, channels = d.dtype(), d.integer(1, 2), channel_count(d)
    x = d.tensor(dtype, [batch, *window.space, channels])
    gradient = d.tensor(dtype, [batch, *window.positions, channels])
    return x, gradient, window.attrs | {"ksize": full(window.taps)}


def with_window_operands(d, operands, attrs):
    """The second versions take the window as operands."""
    if d.op.endswith("V2"):
        operands = [*operands, d.const(attrs.pop("ksize")), d.const(attrs.pop("strides"))]
    return d.inputs(*operands, **attrs)


@row("AvgPool", "AvgPool3D", "MaxPool", "MaxPoolV2", "MaxPool3D", spoil=False)
def pool(d):
    x, _, attrs = pooling_operands(d)
    if d.op == "MaxPool" and x.shape[-1] % 2 == 0 and d.chance(0.1):
        return d.inputs(x, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID")
    return in_either_layout(d, with_window_operands(d, [x], attrs), ("output", "value", "input"))


@row("AvgPoolGrad", "AvgPool3DGrad", spoil=False)
def avg_pool_grad(d):
    x, gradient, attrs = pooling_operands(d)
    arguments = d.inputs(d.either(x.shape), gradient, **attrs)
    return in_either_layout(d, arguments, ("output", "grad"), ["orig_input_shape"])


@row(
    *["MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad"],
    *["MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad"],
    spoil=False,
)
def max_pool_grad(d):
    x, gradient, attrs = pooling_operands(d)
    forward = "MaxPool3D" if "3D" in d.op else "MaxPool"
    x = x.astype(np.float32).astype(x.dtype)
    y = getattr(tf.raw_ops, forward)(input=x.astype(np.float32), **attrs).numpy().astype(x.dtype)
    if "GradGrad" in d.op:
        gradient = d.tensor(tf.as_dtype(x.dtype), x.shape)
    arguments = with_window_operands(d, [x, y, gradient], attrs)
    return in_either_layout(d, arguments, ("output", "orig_input", "orig_output", "grad"))


@row("MaxPoolWithArgmax", "MaxPoolGradWithArgmax", spoil=False)
def max_pool_with_argmax(d):
    x, gradient, attrs = pooling_operands(d)
    attrs["include_batch_in_index"] = d.chance()
    if d.op == "MaxPoolWithArgmax":
        return d.inputs(x, Targmax=d.dtype("Targmax"), **attrs)
    places = tf.raw_ops.MaxPoolWithArgmax(input=x, **attrs)[1].numpy()
    return d.inputs(x, gradient, places, **attrs)


@row("Dilation2D", "Dilation2DBackpropInput", "Dilation2DBackpropFilter", slack=4, spoil=False)
def dilation(d):
    window, dtype, channels = Window(d, 2), d.dtype(), d.integer(1, 3)
    operands = [
        d.tensor(dtype, [2, *window.space, channels], 1, 4, d.op == "Dilation2D"),
        d.weights(dtype, [*window.taps, channels]),
    ]
    if "Backprop" in d.op:
        operands.append(d.tensor(dtype, [2, *window.positions, channels], -1, 1))
    return d.inputs(*operands, rates=full(window.dilations), **window.attrs)


@row("ExtractImagePatches", "ExtractVolumePatches", spoil=False)
def extract_patches(d):
    window = Window(d, spatial_rank(d))
    attrs = window.attrs | d.attrs(rates=full(window.dilations), ksizes=full(window.taps))
    if d.chance(0.2):
        attrs["strides"] = attrs["ksizes"]
        window.space = [extent * tap for extent, tap in zip(window.space, window.taps, strict=True)]
    return d.inputs(d.tensor(d.dtype(), [d.integer(1, 2), *window.space, d.integer(1, 3)]), **attrs)


def batch_operands(d):
    rank = d.choice(4, 5) if d.op.endswith("V3") else 4
    x = d.tensor(d.dtype(), d.shape(rank, rank, empty=False))
    return x, [d.tensor(tf.float32, x.shape[-1:], 0.5, 2) for _ in range(4)]


def batch_format(x):
    return "NHWC" if x.ndim == 4 else "NDHWC"


@row("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", slack=4)
def batch_norm(d):
    x, statistics = batch_operands(d)
    attrs = {
        "is_training": d.chance(),
        "epsilon": d.choice(0.001, 0.1),
        "exponential_avg_factor": d.choice(1.0, 0.25),
        "data_format": batch_format(x),
    }
    arguments = d.inputs(x, *statistics, **attrs)
    return in_either_layout(d, arguments, ("output", "x"), outputs=(0, 1, 2))


@row("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3", slack=4, spoil=False)
def batch_norm_grad(d):
    x, statistics = batch_operands(d)
    gradient = d.tensor(tf.as_dtype(x.dtype), x.shape)
    kept = statistics if d.op.endswith("V3") else statistics[:3]
    attrs = {"is_training": d.chance(), "epsilon": 0.01, "data_format": batch_format(x)}
    arguments = d.inputs(gradient, x, *kept, **attrs)
    return in_either_layout(d, arguments, ("output", "x", "y_backprop"), outputs=(0, 1, 2))


@row("BatchNormWithGlobalNormalization", spoil=False)
def global_batch_norm(d):
    x = d.tensor(d.dtype(), d.shape(4, 4, empty=False))
    statistics = [d.tensor(tf.as_dtype(x.dtype), x.shape[-1:], 0.5, 2) for _ in range(4)]
    return d.inputs(x, *statistics, variance_epsilon=0.125, scale_after_normalization=d.chance())


@row("LRN", "LRNGrad", slack=4)
def local_response(d):
    x = d.tensor(d.dtype(), [*d.shape(3, 3, empty=False), channel_count(d)], -1, 1)
    attrs = {
        "depth_radius": d.choice(0, 1, 2, 5, 40),
        "bias": d.choice(1.0, 2.0),
        "alpha": d.choice(1.0, 0.01),
        "beta": d.choice(0.5, 0.75, 1.0, 0.3),
    }
    if d.op == "LRN":
        return d.inputs(x, **attrs)
    gradient = d.tensor(tf.as_dtype(x.dtype), x.shape)
    return d.inputs(gradient, x, tf.raw_ops.LRN(input=x, **attrs).numpy(), **attrs)


def resize_attrs(d):
    mode = d.integer(0, 2)
    return d.attrs(align_corners=mode == 1, half_pixel_centers=mode == 2)


def picture_shape(d):
    return [d.integer(1, 2), d.integer(1, 14), d.integer(1, 14), d.choice(1, 3, 3, 4, 19)]


@row("ResizeNearestNeighbor", "ResizeBilinear", "ResizeBicubic", "ResizeArea")
def resize(d):
    size = d.either([d.integer(d.chance(0.97), 24), d.integer(1, 24)])
    return d.inputs(d.tensor(d.dtype(), picture_shape(d), 0, 100), size, **resize_attrs(d))


@row("ResizeNearestNeighborGrad", "ResizeBilinearGrad", "ResizeBicubicGrad", slack=2, spoil=False)
def resize_grad(d):
    # The weights are float32 whatever the type, so float64 cannot be held to its own tolerance.
    dtype, shape = d.dtype(among=FLOATS[:3]), picture_shape(d)
    size = [d.integer(1, 14), d.integer(1, 14)]
    if "Nearest" in d.op:
        return d.inputs(d.tensor(dtype, shape), d.either(size), **resize_attrs(d))
    original = d.tensor(dtype, [shape[0], *size, shape[3]])
    return d.inputs(d.tensor(tf.float32, shape), original, **resize_attrs(d))


@row("RGBToHSV", "HSVToRGB", slack=2)
def colour_space(d):
    return d.inputs(d.tensor(d.dtype(), [*d.shape(0, 3), 3], 0, 1))


@row("AdjustHue", "AdjustSaturation", "AdjustContrastv2")
def adjust(d):
    x = d.tensor(d.dtype(), [*d.shape(2, 3), 3], 0, d.choice(1, 255))
    return d.inputs(x, d.tensor(tf.float32, [], *((-1, 1) if "Hue" in d.op else (0, 3))))

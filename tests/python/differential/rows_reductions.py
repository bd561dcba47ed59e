"""Rows for reductions, rankings, products and fake quantisation."""

import numpy as np
import tensorflow as tf

from .drawing import INDICES, Case, row


@row("Sum", "Prod", "Min", "Max", "Mean", "EuclideanNorm", "All", "Any", slack=3)
def reduce(d):
    dtype = tf.bool if d.op in ("All", "Any") else d.dtype()
    shape = d.shape(0, 2 if dtype.size < 4 else 4, empty=d.op != "Mean" or dtype.is_floating)
    bounds = (0.5, 1.5) if d.op == "Prod" and not dtype.is_integer else (-2, 2)
    x = d.tensor(dtype, shape, *bounds, special=True)
    axes = d.axes(x.ndim) if d.chance(0.8) or not shape else d.axis(x.ndim)
    return d.inputs(x, d.const(axes, d.choice(*INDICES)), keep_dims=d.chance())


@row("ArgMin", "ArgMax")
def arg_reduce(d):
    x = d.tensor(d.dtype(), d.shape(1, 4))
    return d.inputs(x, d.const(d.axis(x.ndim)), output_type=d.dtype("output_type"))


@row("Cumsum", "Cumprod", "CumulativeLogsumexp", slack=3)
def cumulate(d):
    x = d.tensor(d.dtype(), d.shape(1, 3), -1.5, 1.5, special=d.op != "CumulativeLogsumexp")
    axis = d.const(d.axis(x.ndim), d.choice(*INDICES))
    return d.inputs(x, axis, exclusive=d.chance(), reverse=d.chance())


@row(*(f"UnsortedSegment{kind}" for kind in ("Sum", "Prod", "Min", "Max")))
def unsorted_segment(d):
    x, count = d.tensor(d.dtype(), d.shape(1, 3, empty=False), -2, 2), d.size(empty=False)
    ids = d.indices(x.shape[: d.integer(1, x.ndim)], count)
    return d.inputs(x, ids, d.either(count, d.choice(*INDICES)))


@row(*(f"Segment{kind}" for kind in ("Sum", "Prod", "Min", "Max", "Mean")))
def sorted_segment(d):
    x = d.tensor(d.dtype(), d.shape(1, 3), -2, 2)
    ids = d.tensor(d.choice(*INDICES), x.shape[:1], 0, 4)
    return d.inputs(x, np.sort(ids) if d.chance(0.9) else ids)


@row("TopK", "TopKV2")
def top_k(d):
    x = d.tensor(d.dtype(), d.shape(1, 3))
    k = d.integer(0, x.shape[-1] + d.chance(0.1))
    if d.op == "TopK":
        return Case(d.inputs(x, k=k), lambda: tf.raw_ops.TopKV2(input=x, k=k))
    return d.inputs(x, d.either(k, d.dtype("Tk")), index_type=d.dtype("index_type"))


@row("NthElement")
def nth_element(d):
    x = d.tensor(d.dtype(), d.shape(1, 3))
    return d.inputs(x, d.either(d.integer(0, x.shape[-1])), reverse=d.chance())


@row("InTopK", "InTopKV2")
def in_top_k(d):
    scores = d.tensor(tf.float32, d.shape(2, 2, empty=False), special=True)
    targets, k = d.indices(scores.shape[:1], scores.shape[1]), d.integer(0, 3)
    if d.op == "InTopK":
        return d.inputs(scores, targets, k=k)
    return d.inputs(scores, targets, d.either(k, tf.as_dtype(targets.dtype)))


def matrices(d, dtype, batches):
    """Two operands of a product, and whether each is transposed."""
    rows, inner, columns = (d.integer(1, 70) if d.chance(0.2) else d.size() for _ in range(3))
    flips = d.chance(0.3), d.chance(0.3)
    x = d.tensor(dtype, [*batches[0], *([inner, rows] if flips[0] else [rows, inner])], -1, 1)
    y = d.weights(dtype, [*batches[1], *([columns, inner] if flips[1] else [inner, columns])])
    return x, y, flips


@row("MatMul", "SparseMatMul")
def mat_mul(d):
    x, y, flips = matrices(d, d.dtype("T" if d.op == "MatMul" else "Ta"), ([], []))
    return d.inputs(x, y, transpose_a=flips[0], transpose_b=flips[1])


@row("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_mat_mul(d):
    dtype, batch = d.dtype("Ta" if d.op.endswith("3") else "T"), d.shape(0, 2)
    batches = [batch if d.op == "BatchMatMul" else d.broadcastable(batch) for _ in range(2)]
    x, y, flips = matrices(d, dtype, batches)
    wide = tf.int32 if dtype.size == 1 else dtype
    arguments = d.inputs(x, y, adj_x=flips[0], adj_y=flips[1], **d.attrs(Tout=wide))
    return arguments


@row("Einsum")
def einsum(d):
    dtype, hidden = d.dtype(), d.shape(0, 2)
    sizes = {letter: d.integer(d.chance(0.97), 4) for letter in "abcdE"}
    terms, operands = [], []
    for _ in range(d.choice(1, 2, 2, 2)):
        letters = list(d.random.choice(list(sizes), d.integer(0, 4), replace=d.chance(0.2)))
        if d.chance(0.3):
            letters.insert(d.integer(0, len(letters)), "...")
        shapes = [d.broadcastable(hidden) if each == "..." else [sizes[each]] for each in letters]
        terms.append(letters)
        operands.append(d.tensor(dtype, [size for shape in shapes for size in shape], -1, 1))
    used = sorted({letter for term in terms for letter in term})
    result = [each for each in d.random.permutation(used) if each == "..." or d.chance(0.6)]
    if result and result[0] != "..." and d.chance(0.1):
        result.append(result[0])
    equation = ",".join("".join(term) for term in terms) + "->" + "".join(result)
    return d.inputs(operands, equation=equation)


@row("_FusedMatMul")
def fused_mat_mul(d):
    x, y, flips = matrices(d, tf.float32, ([], []))
    bias = d.weights(tf.float32, [y.value.shape[not flips[1]]])
    activations = {
        "Relu": tf.nn.relu,
        "Relu6": tf.nn.relu6,
        "Elu": tf.nn.elu,
        "Tanh": tf.tanh,
        "Sigmoid": tf.sigmoid,
        "LeakyRelu": tf.nn.leaky_relu,
        "GeluExact": tf.nn.gelu,
        "GeluApproximate": lambda z: tf.nn.gelu(z, approximate=True),
    }
    name = d.choice(*activations)
    attrs = {"transpose_a": flips[0], "transpose_b": flips[1], "fused_ops": ["BiasAdd", name]}
    return Case(
        d.inputs(x, y, [bias], **attrs),
        lambda: activations[name](tf.matmul(x, y.value, *flips) + bias.value),
    )


@row(
    *(
        f"FakeQuantWithMinMax{kind}{gradient}"
        for kind in ("Args", "Vars", "VarsPerChannel")
        for gradient in ("", "Gradient")
    ),
    spoil=False,
)
def fake_quant(d):
    shape = d.shape(1, 4, empty=False)
    tensors = [d.tensor(tf.float32, shape) for _ in range(1 + ("Gradient" in d.op))]
    channels = shape[-1:] if "Channel" in d.op else []
    low = d.tensor(tf.float32, channels, -3, 0.5)
    high = np.asarray(low + d.tensor(tf.float32, channels, 0.5, 6))
    attrs = {"num_bits": d.choice(8, 8, 4, 2, 16), "narrow_range": d.chance()}
    if "Args" in d.op:
        return d.inputs(*tensors, min=float(low), max=float(high), **attrs)
    if d.chance(0.1):
        low, high = np.zeros_like(low), np.zeros_like(high)
    return d.inputs(*tensors, low, high, **attrs)


@row(*(f"QuantizeAndDequantize{v}" for v in ("", "V2", "V3", "V4", "V4Grad")), spoil=False)
def quantize_and_dequantize(d):
    dtype, shape = d.dtype(), d.shape(1, 4, empty=False)
    x, bits = d.tensor(dtype, shape), d.choice(8, 8, 3)
    attrs = d.attrs(
        axis=d.integer(0, x.ndim - 1) or -1,
        signed_input=d.chance(0.7),
        range_given=d.chance(),
        narrow_range=d.chance(),
        round_mode=d.choice("HALF_TO_EVEN", "HALF_UP"),
        num_bits=bits,
        input_min=-1.5,
        input_max=2.5,
    )
    if d.op.endswith(("V2", "V4")) and attrs["axis"] >= 0:
        attrs["range_given"] = False  # TensorFlow's kernel wants scalars even then
    channels = [] if attrs.get("axis", -1) < 0 else [shape[attrs["axis"]]]
    bounds = [d.tensor(dtype, channels, -3, -0.5), d.tensor(dtype, channels, 0.5, 3)]
    operands = {
        "": [x],
        "V3": [x, *bounds, d.const(bits)],
        "V4Grad": [d.tensor(dtype, shape), x, *bounds],
    }.get(d.op.removeprefix("QuantizeAndDequantize"), [x, *bounds])
    return d.inputs(*operands, **attrs)

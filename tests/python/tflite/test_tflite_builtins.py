"""Each builtin against the reference kernels, on models from the real converter.

Converting is slow, so all rows of one mode share a file, and each test fetches its own outputs.
"""

import numpy as np
import pytest
import runnel
import tensorflow as tf
from litert import (
    BUILTINS,
    FLOAT_TOLERANCE,
    Writer,
    assert_same,
    convert,
    pack,
    reference,
    schema,
    unpack,
)
from support import normal_draws

random = np.random.default_rng(1)
normal = normal_draws(random)


# The inputs; a row's function names those that it takes.
INPUTS = {
    "x": lambda: normal(2, 9, 8, 12) * 2 + 0.3,
    "y": lambda: normal(2, 9, 8, 12) - 0.5,
    "p": lambda: np.abs(normal(2, 9, 8, 12)) + 0.2,
    "c": lambda: normal(2, 1, 1, 12),
    "m": lambda: normal(5, 40),
    "v": lambda: normal(7),
    "cube": lambda: normal(1, 4, 5, 6, 3),
    "i": lambda: random.integers(-20, 20, (5, 6), np.int32),
    "k": lambda: random.integers(0, 5, 7, np.int32),
}
W = {
    "conv": normal(3, 3, 12, 20),
    "point": normal(1, 1, 12, 100),
    "group": normal(2, 3, 4, 48),
    "depth": normal(3, 3, 12, 1),
    "depth5": normal(5, 5, 12, 4),
    "up": normal(3, 4, 10, 12),
    "dense": normal(40, 33),
    "cube": normal(2, 3, 2, 3, 4),
    "table": normal(5, 300),
}
B20, B33, B12 = normal(20), normal(33), normal(12)
PADS = [[0, 0], [1, 2], [2, 1], [0, 0]]
nn, raw, image = tf.nn, tf.raw_ops, tf.compat.v1.image


def corners(m):
    return tf.reshape(tf.abs(m), (50, 4))


def loop(v):
    return tf.while_loop(lambda n, s: n < 4, lambda n, s: (n + 1, s * v + 1), (0, v))[1]


# With weights: these run in every mode.
WEIGHTED = {
    "CONV_2D": lambda x: nn.relu6(nn.conv2d(x, W["conv"], 1, "SAME") + B20),
    "CONV_2D strided": lambda x: nn.conv2d(tf.pad(x, PADS), W["conv"] * 2, (2, 3), "VALID"),
    "CONV_2D dilated": lambda x: nn.conv2d(x, W["conv"] / 2, 1, "SAME", dilations=(2, 3)),
    "CONV_2D swish": lambda x: nn.silu(nn.conv2d(x, W["point"], 1, "SAME")),
    "CONV_2D residual": lambda x, y: nn.conv2d(x, W["conv"][..., :12] / 9, 1, "SAME") + y,
    "CONV_2D grouped": lambda x: nn.conv2d(x, W["group"], 1, "SAME"),
    "DEPTHWISE_CONV_2D": lambda x: nn.relu(nn.depthwise_conv2d(x, W["depth"], [1] * 4, "SAME")),
    "DEPTHWISE_CONV_2D wide": lambda x: nn.depthwise_conv2d(x, W["depth5"], [1, 2, 2, 1], "SAME"),
    "TRANSPOSE_CONV": lambda x: nn.conv2d_transpose(x, W["up"], (2, 18, 16, 10), 2, "SAME"),
    "TRANSPOSE_CONV valid": lambda y: nn.conv2d_transpose(y, W["up"], (2, 27, 25, 10), 3, "VALID"),
    "FULLY_CONNECTED": lambda m: nn.relu(m @ W["dense"] + B33),
    "FULLY_CONNECTED deep": lambda x: tf.reshape(x, (2, -1)) @ np.resize(W["table"], (864, 9)),
}
# These also run as int8 and as int16, where the converter has such a form.
QUANTISABLE = {
    "ABS": lambda x: tf.abs(x),
    "ADD": lambda x, y: nn.relu(x + y),
    "ADD broadcast": lambda x, c: x + c,
    "ADD scalar": lambda y: y + 1.5,
    "ARG_MAX": lambda x: tf.argmax(x, 3),
    "ARG_MIN": lambda x: tf.argmin(x, 1, tf.int32),
    "AVERAGE_POOL_2D": lambda x: nn.avg_pool2d(x, (3, 2), (2, 1), "SAME"),
    "BATCH_MATMUL": lambda x, y: tf.matmul(x, y, transpose_b=True),
    "BATCH_MATMUL broadcast": lambda x, y: tf.matmul(x, y[0], transpose_a=True),
    "BATCH_TO_SPACE_ND": lambda x: tf.batch_to_space(x, [2, 1], [[1, 0], [0, 2]]),
    "BROADCAST_TO": lambda c: tf.broadcast_to(c, (2, 1, 2, 2, 3, 2, 12)),
    "CONCATENATION": lambda x, y: tf.concat([x, y], 2),
    "DEPTH_TO_SPACE": lambda x: nn.depth_to_space(x, 2),
    "ELU": lambda x: nn.elu(x),
    "EQUAL": lambda x, y: tf.equal(x, y),
    "EXP": lambda y: tf.exp(y),
    "GATHER": lambda m, k: tf.gather(m, k, axis=1),
    "GATHER_ND": lambda m, k: tf.gather_nd(m, k[:, None]),
    "GELU": lambda x: nn.gelu(x, approximate=True),
    "GREATER": lambda x, y: x > y,
    "GREATER_EQUAL": lambda x, c: x >= c,
    "HARD_SWISH": lambda x: x * nn.relu6(x + 3) * (1 / 6),
    "L2_NORMALIZATION": lambda m: nn.l2_normalize(m, -1),
    "LEAKY_RELU": lambda x: nn.leaky_relu(x, 0.15),
    "LESS": lambda x, y: x < y,
    "LESS_EQUAL": lambda x, y: x <= y,
    "LOG": lambda p: tf.math.log(p),
    "LOGISTIC": lambda x: tf.sigmoid(x),
    "LOG_SOFTMAX": lambda x: nn.log_softmax(x),
    "MAXIMUM": lambda x, y: tf.maximum(x, y),
    "MAX_POOL_2D": lambda x: nn.max_pool2d(x, 3, 2, "SAME"),
    "MEAN": lambda x: tf.reduce_mean(x, (1, 2)),
    "MEAN apart": lambda x: tf.reduce_mean(x, (0, 2), keepdims=True),
    "MEAN last": lambda m: tf.reduce_mean(m, -1),
    "MINIMUM": lambda x, c: tf.minimum(x, c),
    "MIRROR_PAD": lambda x: tf.pad(x, PADS, "REFLECT"),
    "MUL": lambda x, y: x * y,
    "MUL broadcast": lambda x, c: c * x,
    "NOT_EQUAL": lambda x, y: tf.not_equal(x, y),
    "PACK": lambda x, y: tf.stack([x[0], y[1]], 2),
    "PAD": lambda y: tf.pad(y, PADS),
    "PADV2": lambda x: tf.pad(x, PADS, constant_values=1.5),
    "PRELU": lambda x: nn.relu(x) + -B12[None, None] * nn.relu(-x),
    "REDUCE_MAX": lambda x: tf.reduce_max(x, 2),
    "REDUCE_MIN": lambda x: tf.reduce_min(x, (1, 3)),
    "REDUCE_PROD": lambda p: tf.reduce_prod(p, 0),
    "RELU": lambda y: nn.relu(y),
    "RELU6": lambda x: nn.relu6(x),
    "RELU_N1_TO_1": lambda y: tf.maximum(tf.minimum(y, 1.0), -1.0),
    "RESHAPE": lambda x: tf.reshape(x, (-1, 6)),
    "RESIZE_BILINEAR": lambda x: tf.image.resize(x, (20, 13)),
    "RESIZE_BILINEAR corners": lambda x: image.resize_bilinear(x, (5, 17), align_corners=True),
    "RESIZE_NEAREST_NEIGHBOR": lambda x: tf.image.resize(x, (20, 5), "nearest"),
    "REVERSE_V2": lambda x: tf.reverse(x, [2]),
    "RSQRT": lambda p: tf.math.rsqrt(p),
    "SELECT_V2": lambda x, y, c: tf.where(c > 0, x, y),
    "SLICE": lambda x: tf.slice(x, (0, 2, 1, 3), (1, -1, 4, 5)),
    "SOFTMAX": lambda x: nn.softmax(x),
    "SPACE_TO_BATCH_ND": lambda y: tf.space_to_batch(y, [2, 3], [[1, 0], [0, 1]]),
    "SPACE_TO_DEPTH": lambda x: nn.space_to_depth(x[:, :8], 2),
    "SPLIT": lambda x: tf.split(x, 3, 3),
    "SPLIT_V": lambda x: tf.split(x, [2, -1, 3], 1),
    "SQRT": lambda p: tf.sqrt(p),
    "SQUARED_DIFFERENCE": lambda x, c: tf.math.squared_difference(x, c),
    "STRIDED_SLICE": lambda x: x[1, ::-2, 1:7:3],
    "SUB": lambda x, y: x - y,
    "SUM": lambda x: tf.reduce_sum(x, 1),
    "TANH": lambda x: tf.tanh(x),
    "TILE": lambda m: tf.tile(m, (2, 3)),
    "TOPK_V2": lambda m: tuple(tf.math.top_k(m, 4)),
    "TRANSPOSE": lambda x: tf.transpose(x, (2, 0, 3, 1)),
    "UNPACK": lambda x: tf.unstack(x),
}
PLAIN = {
    "ADD_N": lambda x, y, p: tf.add_n([x, y, p]),
    "ATAN2": lambda x, y: tf.atan2(x, y),
    "BITCAST": lambda i: tf.bitcast(i, tf.uint32),
    "BITWISE_XOR": lambda i: tf.bitwise.bitwise_xor(i, 13),
    "BROADCAST_ARGS": lambda k: tf.broadcast_dynamic_shape(k + 1, k[:1] * 0 + 1),
    "BUCKETIZE": lambda x: raw.Bucketize(input=x, boundaries=[-1.0, 0.0, 2.5]),
    "CAST": lambda x: tf.cast(x, tf.int32),
    "CEIL": lambda x: tf.math.ceil(x),
    "COMPLEX_ABS": lambda m: tf.abs(tf.signal.rfft(m, [32])),
    "CONV_3D": lambda cube: nn.conv3d(cube, W["cube"], (1, 1, 2, 1, 1), "SAME"),
    "CONV_3D_TRANSPOSE": lambda cube: nn.conv3d_transpose(
        cube, np.swapaxes(W["cube"], 3, 4), (1, 8, 10, 12, 4), 2, "SAME"
    ),
    "COS": lambda x: tf.cos(x),
    "CUMSUM": lambda m: tf.cumsum(m, 1, exclusive=True, reverse=True),
    "DIV": lambda x, p: x / p,
    "EXPAND_DIMS": lambda v: tf.expand_dims(tf.boolean_mask(v, v > 0), 0),
    "FILL": lambda k, v: tf.fill(k[:2] + 1, v[0]),
    "FLOOR": lambda x: tf.floor(x),
    "FLOOR_DIV": lambda i: i // 3,
    "FLOOR_MOD": lambda i: i % -7,
    "IF": lambda v: tf.cond(v[0] > 0, lambda: tf.sin(v), lambda: v * v),
    "IMAG": lambda m: tf.math.imag(tf.signal.rfft(m, [64])),
    "LOCAL_RESPONSE_NORMALIZATION": lambda x: nn.lrn(x, 2, 1.5, 0.3, 0.6),
    "LOGICAL_AND": lambda x, y: (x > 0) & (y > 0),
    "LOGICAL_NOT": lambda x, y: ~((x > 1) | (y > 1)),
    "LOGICAL_OR": lambda x, y: (x > 0) | (y > 0),
    "MATRIX_DIAG": lambda v: tf.linalg.diag(v),
    "MATRIX_SET_DIAG": lambda m, v: tf.linalg.set_diag(m, v[:5]),
    "NEG": lambda y: -y,
    "NON_MAX_SUPPRESSION_V4": lambda m: tuple(
        raw.NonMaxSuppressionV4(
            boxes=corners(m),
            scores=corners(m)[:, 0],
            max_output_size=9,
            iou_threshold=0.2,
            score_threshold=0.3,
            pad_to_max_output_size=True,
        )
    ),
    "NON_MAX_SUPPRESSION_V5": lambda m: tuple(
        raw.NonMaxSuppressionV5(
            boxes=corners(m),
            scores=corners(m)[:, 1],
            max_output_size=9,
            iou_threshold=1.0,
            score_threshold=0.3,
            soft_nms_sigma=0.4,
            pad_to_max_output_size=True,
        )
    ),
    "ONE_HOT": lambda k: tf.one_hot(k, 4, 2.0, -1.0, axis=0),
    "POW": lambda p, y: p**y,
    "RANGE": lambda k: tf.range(k[0], k[1] + 9, 2),
    "REAL": lambda m: tf.math.real(tf.signal.rfft(m, [16])),
    "REDUCE_ALL": lambda x: tf.reduce_all(x > -3, 1),
    "REDUCE_ANY": lambda x: tf.reduce_any(x > 3, 2),
    "REVERSE_SEQUENCE": lambda m, k: tf.reverse_sequence(m, k[:5] + 1, 1, 0),
    "RFFT2D": lambda m: tf.signal.rfft2d(m, [4, 64]),
    "RIGHT_SHIFT": lambda i: tf.bitwise.right_shift(i, 2),
    "ROUND": lambda i: tf.round(tf.cast(i, tf.float32) / 2),
    "SCATTER_ND": lambda k, v: tf.scatter_nd(k[:, None], v, [6]),
    "SEGMENT_SUM": lambda v: tf.math.segment_sum(v, [0, 0, 1, 2, 2, 2, 3]),
    "SELECT": lambda m, v: raw.Select(condition=v[:5] > 0, x=m, y=m * m),
    "SHAPE": lambda v: tf.shape(tf.where(v > 0)),
    "SIGN": lambda x: tf.sign(x),
    "SIN": lambda x: tf.sin(x),
    "SPARSE_TO_DENSE": lambda v: raw.SparseToDense(
        sparse_indices=[[0, 1], [2, 0]], output_shape=[3, 2], sparse_values=v[:2], default_value=4.0
    ),
    "SQUARE": lambda y: tf.square(y),
    "UNIQUE": lambda k: tuple(tf.unique(k)),
    "UNSORTED_SEGMENT_MAX": lambda v, k: tf.math.unsorted_segment_max(v, k % 2, 2),
    "UNSORTED_SEGMENT_MIN": lambda v, k: tf.math.unsorted_segment_min(v, k % 2, 2),
    "UNSORTED_SEGMENT_PROD": lambda v, k: tf.math.unsorted_segment_prod(v, k, 6),
    "UNSORTED_SEGMENT_SUM": lambda v, k: tf.math.unsorted_segment_sum(v, k, 6),
    "WHERE": lambda m: tf.where(m > 1),
    "WHILE": loop,
    "ZEROS_LIKE": lambda v: tf.zeros_like(tf.boolean_mask(v, v > 0)),
}
# For these the converter writes int16 files that its own interpreter rejects.
NO_INT16 = {"TILE", "PADV2", "SQUARED_DIFFERENCE", "GELU"}
NO_INT16 |= {"EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"}
# And for these nothing gives exact int16 answers: BUILTIN_REF lacks them, while the default kernels
# quantise inputs with another rounding, and let a sum wrap around.
NO_INT16 |= {"DEPTH_TO_SPACE", "ELU", "REVERSE_V2", "SUM"}
ROWS = {
    "float": WEIGHTED | QUANTISABLE | PLAIN,
    "float16": WEIGHTED,
    "dynamic": WEIGHTED,
    "int8": WEIGHTED | QUANTISABLE,
    "int16": WEIGHTED | {name: row for name, row in QUANTISABLE.items() if name not in NO_INT16},
}
CASES = [(mode, row) for mode in ROWS for row in ROWS[mode]]


def all_rows(rows, inputs):
    outputs = {}
    for number, row in enumerate(rows.values()):
        names = row.__code__.co_varnames[: row.__code__.co_argcount]
        for index, output in enumerate(tf.nest.flatten(row(*(inputs[name] for name in names)))):
            outputs[f"row{number}_{index}"] = output
    return outputs


# These go by the interpreter's default kernels. BUILTIN_REF's window for the first is one short of
# TensorFlow's, and its quantised sum is the same for every input.
BROKEN_REFERENCES = {"LOCAL_RESPONSE_NORMALIZATION", "SUM"}


def has_reference_kernel(code):
    if BUILTINS[code.builtinCode] in BROKEN_REFERENCES:
        return False
    probe = Writer()
    probe.output("float32")
    probe.model.operatorCodes = [code]
    try:
        reference(probe.content())
    except ValueError as error:
        return "Didn't find op" not in str(error)
    return True


def reference_part(content):
    """The model without the ops that BUILTIN_REF lacks, and the tensors that then go uncomputed."""
    model = unpack(content)
    graph, codes = model.subgraphs[0], model.operatorCodes
    lacking = {index for index, code in enumerate(codes) if not has_reference_kernel(code)}
    kept, lost = [], set()
    for op in graph.operators:
        if op.opcodeIndex in lacking or lost.intersection(op.inputs):
            lost.update(op.outputs)
        else:
            kept.append(op)
    graph.operators = kept
    for index in lacking:
        codes[index] = schema.OperatorCodeT()
    return pack(model), lost


class Converted:
    def __init__(self, mode):
        random.bit_generator.state = np.random.PCG64(2).state  # whichever tests ran before
        samples = [{name: make() for name, make in INPUTS.items()} for _ in range(4)]
        self.content = convert(lambda **inputs: all_rows(ROWS[mode], inputs), samples[1:], mode)
        runner = reference(self.content, "BUILTIN_WITHOUT_DEFAULT_DELEGATES").get_signature_runner()
        details = runner.get_input_details()
        self.feeds = {f"#{detail['index']}": samples[0][name] for name, detail in details.items()}
        self.places = {name: d["index"] for name, d in runner.get_output_details().items()}
        part, self.lost = reference_part(self.content)
        oracle = reference(part)
        for name, detail in details.items():
            oracle.set_tensor(detail["index"], samples[0][name])
        oracle.invoke()
        others = runner(**samples[0])
        self.wanted = {
            name: others[name] if place in self.lost else oracle.get_tensor(place)
            for name, place in self.places.items()
        }
        model = unpack(self.content)
        self.graph = model.subgraphs[0]
        self.names = [BUILTINS[code.builtinCode] for code in model.operatorCodes]

    def ops_behind(self, tensors):
        needed, ops = set(tensors), {}
        for op in reversed(self.graph.operators):
            if needed.intersection(op.outputs):
                needed.update(op.inputs)
                ops[self.names[op.opcodeIndex]] = op
        return ops

    def ends_quantised(self, tensor):
        """In the reference's DEQUANTIZE, which is exact."""
        (op,) = (op for op in self.graph.operators if tensor in op.outputs)
        return self.names[op.opcodeIndex] == "DEQUANTIZE" and tensor not in self.lost


def file_fixture(mode):
    return pytest.fixture(lambda: Converted(mode), scope="module", name=f"{mode}_file")


float_file, float16_file, dynamic_file, int8_file, int16_file = map(file_fixture, ROWS)


@pytest.mark.parametrize("mode, row", CASES)
def test_builtin(request, mode, row):
    file = request.getfixturevalue(f"{mode}_file")
    prefix = f"row{list(ROWS[mode]).index(row)}_"
    places = {name: place for name, place in file.places.items() if name.startswith(prefix)}
    assert row.split()[0] in file.ops_behind(places.values())
    fetches = [f"#{place}" for place in places.values()]
    for plain in (False, True):
        got = runnel.load(file.content, inputs=file.feeds, outputs=fetches, plain=plain)(file.feeds)
        for name, place in places.items():
            tolerance = 0 if file.ends_quantised(place) else FLOAT_TOLERANCE
            assert_same(got[f"#{place}"], file.wanted[name], tolerance)

"""The ops, types and layouts of older converters and other tools, against the reference kernels."""

import io
import struct
import zipfile

import flatbuffers
import numpy as np
import pytest
import runnel
from flatbuffers import flexbuffers
from litert import Quant, Writer, assert_matches, assert_same, invoke, reference, schema

SHAPE = (2, 9, 7, 20)
X, Y, OUT = Quant(0.043, 119), Quant(0.021, 140), Quant(0.057, 101)
WINDOW = {"strideW": 2, "strideH": 1}


@pytest.fixture
def random():
    return np.random.default_rng(2)


def ints(*values):
    return np.array(values, np.int32)


@pytest.mark.parametrize(
    "name, options, fields, result",
    [
        ("AVERAGE_POOL_2D", "Pool2D", {"filterWidth": 3, "filterHeight": 2, **WINDOW}, X),
        ("MAX_POOL_2D", "Pool2D", {"filterWidth": 2, "filterHeight": 3, **WINDOW}, X),
        ("HARD_SWISH", None, {}, OUT),
        ("L2_NORMALIZATION", "L2Norm", {}, Quant(1 / 128, 128)),
        ("LEAKY_RELU", "LeakyRelu", {"alpha": 0.3}, OUT),
        ("LOGISTIC", None, {}, Quant(1 / 256)),
        ("LOG_SOFTMAX", None, {}, Quant(1 / 16, 255)),
        ("QUANTIZE", None, {}, OUT),
        ("RELU6", None, {}, OUT),
        ("SOFTMAX", "Softmax", {"beta": 1.5}, Quant(1 / 256)),
        ("TANH", None, {}, Quant(1 / 128, 128)),
    ],
)
def test_uint8_of_one_input(name, options, fields, result):
    w = Writer()
    w.op(name, [w.input("uint8", SHAPE, X)], [w.output("uint8", (), result)], options, **fields)
    assert_matches(w.content())


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL", "DIV", "PRELU", "CONCATENATION"])
def test_uint8_of_two_inputs(name):
    w = Writer()
    inputs = [w.input("uint8", (255, 256), X), w.input("uint8", (255, 256), Y._replace(zero=0))]
    w.op(name, inputs, [w.output("uint8", (), OUT)], None if name == "PRELU" else name.title())
    y, x = np.mgrid[1:256, 0:256].astype(np.uint8)
    if name == "DIV":  # the reference shifts tiny dividends by over 31 bits; no divisor is zero
        x[abs(x.astype(int) - X.zero) < 2] = 0
    assert_matches(w.content(), inputs=[x, y])


@pytest.mark.parametrize("name", ["EXP", "LOG", "RSQRT", "LOGISTIC", "TANH", "SOFTMAX"])
def test_int16_tables(random, name):
    w = Writer()
    result = Quant(0.0021 if name in ("EXP", "LOG", "RSQRT") else 2.0**-15)
    options = {"options": "Softmax", "beta": 1.0} if name == "SOFTMAX" else {}
    x = w.input("int16", (4681, 7), Quant(0.00013))
    w.op(name, [x], [w.output("int16", (), result)], **options)
    values = random.permutation(np.arange(1, 32768, dtype=np.int16))
    assert_matches(w.content(), inputs=[values.reshape(4681, 7)])


@pytest.mark.parametrize("name", ["ADD", "SUB"])
def test_int16_with_power_of_two_scales(name):
    w = Writer()
    inputs = [w.input("int16", SHAPE, Quant(2.0**exponent)) for exponent in (-12, -10)]
    w.op(name, inputs, [w.output("int16", (), Quant(2.0**-10))], name.title())
    assert_matches(w.content())


@pytest.mark.parametrize(
    "name, options, fields, constant",
    [
        ("MEAN", "Reducer", {"keepDims": True}, ints(1, 2)),
        ("RESIZE_BILINEAR", "ResizeBilinear", {"alignCorners": True}, ints(20, 11)),
        ("RESIZE_BILINEAR", "ResizeBilinear", {"halfPixelCenters": True}, ints(13, 30)),
        ("PAD", None, {}, ints(0, 0, 1, 2, 3, 0, 0, 1).reshape(4, 2)),
    ],
)
def test_uint8_with_a_constant(name, options, fields, constant):
    w = Writer()
    inputs = [w.input("uint8", SHAPE, X), w.constant(constant)]
    w.op(name, inputs, [w.output("uint8", (), Y if name == "MEAN" else X)], options, **fields)
    assert_matches(w.content())


@pytest.mark.parametrize(
    "name, options, fields, shape, filters",
    [
        ("CONV_2D", "Conv2D", WINDOW, (11, 3, 3, 20), 11),
        ("CONV_2D", "Conv2D", WINDOW, (200, 3, 3, 20), 200),
        (
            "DEPTHWISE_CONV_2D",
            "DepthwiseConv2D",
            {"depthMultiplier": 2, **WINDOW},
            (1, 3, 3, 40),
            40,
        ),
        ("FULLY_CONNECTED", "FullyConnected", {}, (13, 140), 13),
    ],
)
def test_uint8_weights(random, name, options, fields, shape, filters):
    w = Writer()
    weights = w.constant(random.integers(0, 256, shape, np.uint8), Quant(0.0013, 131))
    bias = w.constant(random.integers(-9000, 9000, filters, np.int32), Quant(X.scale * 0.0013))
    inputs = [w.input("uint8", SHAPE, X), weights, bias]
    w.op(name, inputs, [w.output("uint8", (), OUT)], options, **fields)
    assert_matches(w.content())


def test_int4_weights(random):
    w = Writer()
    scales = random.uniform(0.001, 0.01, 5)
    packed = random.integers(0, 256, 5 * 2 * 3 * 20 // 2, np.uint8)
    weights = w.constant(packed, Quant(scales), "int4", (5, 2, 3, 20))
    bias = w.constant(ints(1, -200, 30, 4, 500), Quant(scales * 0.04))
    inputs = [w.input("int8", SHAPE, Quant(0.04, 3)), weights, bias]
    w.op("CONV_2D", inputs, [w.output("int8", (), Quant(0.05, -7))], "Conv2D", **WINDOW)
    assert_matches(w.content())


@pytest.mark.parametrize("name", ["RELU_0_TO_1", "SQUEEZE"])
def test_ops_that_the_converter_rewrites(name):
    w = Writer()
    options = "Squeeze" if name == "SQUEEZE" else None
    w.op(name, [w.input("float32", (3, 1, 20))], [w.output("float32")], options)
    assert_matches(w.content())


def test_l2_pool():
    w = Writer()
    fields = {"filterWidth": 3, "filterHeight": 2, **WINDOW}
    w.op("L2_POOL_2D", [w.input("float32", SHAPE)], [w.output("float32")], "Pool2D", **fields)
    assert_matches(w.content())


def test_embedding_lookup_of_a_quantised_table(random):
    w = Writer()
    table = w.constant(random.integers(-127, 128, (6, 10), np.int8), Quant(np.arange(1, 7) / 50))
    w.op("EMBEDDING_LOOKUP", [w.input("int32", (4,)), table], [w.output("float32")])
    assert_matches(w.content(), inputs=[ints(5, 0, 2, 5)])


def test_dynamic_update_slice_clamps_its_start():
    w = Writer()
    inputs = [w.input("float32", (5, 6)), w.input("float32", (2, 3)), w.constant(ints(1, 9))]
    assert_matches(w.op("DYNAMIC_UPDATE_SLICE", inputs, [w.output("float32")]).content())


class Layers(Writer):
    """A batch of 2, 5 steps, 6 inputs and 7 units."""

    def __init__(self, random, hybrid):
        super().__init__()
        self.random, self.hybrid = random, hybrid

    def floats(self, *shape):
        return self.constant(self.random.standard_normal(shape).astype(np.float32) / 2)

    def weights(self, *shape):
        if not self.hybrid:
            return self.floats(*shape)
        scale = self.random.uniform(0.003, 0.006)
        return self.constant(self.random.integers(-127, 128, shape, np.int8), Quant(scale))

    def state(self, size):
        return self.tensor("float32", (2, size), variable=True)

    def rnn(self):
        return [self.weights(7, 6), self.weights(7, 7), self.floats(7), self.state(7)]

    def lstm(self, full):
        """With peepholes and a projection, or else without those and the input gate."""
        outputs = 4 if full else 7
        gates = [full, True, True, True]
        return [
            *(self.weights(7, 6) if gate else -1 for gate in gates),
            *(self.weights(7, outputs) if gate else -1 for gate in gates),
            *(self.weights(7) if full else -1 for _ in range(3)),
            *(self.floats(7) if gate else -1 for gate in gates),
            *([self.weights(4, 7), self.floats(4)] if full else [-1, -1]),
        ], [self.state(outputs), self.state(7)]


TANH = {"fusedActivationFunction": schema.ActivationFunctionType.TANH}
CLIPS = {"cellClip": 0.9, "projClip": 0.7, **TANH}


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize(
    "kind", ["rnn", "rnns", "two-way rnn", "lstm", "lstms", "normalised", "two-way lstm", "svdf"]
)
def test_recurrent(random, kind, hybrid):
    w = Layers(random, hybrid)
    steps = (5, 2, 6) if kind == "two-way lstm" else (2, 5, 6)
    x = w.input("float32", (2, 6) if kind in ("rnn", "lstm", "svdf") else steps)
    y = [w.output("float32")]
    if kind == "rnn":
        w.op("RNN", [x, *w.rnn()], y, "RNN", asymmetricQuantizeInputs=True, **TANH)
    elif kind == "rnns":
        w.op("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *w.rnn()], y, "SequenceRNN", **TANH)
    elif kind == "two-way rnn":
        inputs, y = [x, *w.rnn(), *w.rnn(), -1, -1, -1], [*y, w.output("float32")]
        w.op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, y, "BidirectionalSequenceRNN", **TANH)
    elif kind == "svdf":
        inputs = [x, w.weights(8, 6), w.weights(8, 3), w.floats(4), w.state(24)]
        w.op("SVDF", inputs, y, "SVDF", rank=2, fusedActivationFunction=1)
    elif kind == "two-way lstm":
        (forward, states), (backward, more) = w.lstm(True), w.lstm(True)
        inputs = [x, *forward, *backward, *states, *more, *[-1] * 9]
        # With merged outputs and the batch first, the interpreter reads past its state.
        fields = {"mergeOutputs": True, "timeMajor": True, **CLIPS}
        w.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, "BidirectionalSequenceLSTM", **fields)
    else:
        weights, states = w.lstm(kind != "lstms")
        norms = [w.floats(7) if kind == "normalised" else -1 for _ in range(4)]
        name = "LSTM" if kind == "lstm" else "UNIDIRECTIONAL_SEQUENCE_LSTM"
        options = "LSTM" if kind == "lstm" else "UnidirectionalSequenceLSTM"
        w.op(name, [x, *weights, *states, *norms], y, options, **CLIPS)
    assert_matches(w.content(), calls=4)


@pytest.mark.parametrize("regular, per_detection", [(False, 1), (False, 2), (True, 1)])
def test_detection_post_process(random, regular, per_detection):
    w = Writer()
    anchors = w.constant(random.uniform(0.2, 0.8, (60, 4)).astype(np.float32))
    options = {
        **{"max_detections": 6, "max_classes_per_detection": per_detection, "num_classes": 3},
        **{"use_regular_nms": regular, "detections_per_class": 4},
        **{"nms_score_threshold": 0.5, "nms_iou_threshold": 0.3},
        **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0},
    }
    inputs = [w.input("float32", (1, 60, 4)), w.input("float32", (1, 60, 4)), anchors]
    outputs = [w.output("float32") for _ in range(4)]
    w.op("TFLite_Detection_PostProcess", inputs, outputs, flexbuffers.Dumps(options))
    assert_matches(w.content(), calls=3)


def test_transposed_convolution_with_bias(random):
    """The interpreter lacks MediaPipe's op, which on even sizes is a builtin."""
    weights, bias = random.standard_normal((5, 2, 2, 20), np.float32), np.arange(5, dtype="f")
    custom, builtin = Writer(), Writer()
    inputs = [custom.input("float32", (1, 4, 6, 20)), *map(custom.constant, (weights, bias))]
    options = struct.pack("<3i", 2, 2, 2)
    custom.op("Convolution2DTransposeBias", inputs, [custom.output("float32")], options)
    x = builtin.input("float32", (1, 4, 6, 20))
    inputs = [*map(builtin.constant, (ints(1, 8, 12, 5), weights)), x, builtin.constant(bias)]
    fields = {"padding": 1, "strideW": 2, "strideH": 2}
    builtin.op("TRANSPOSE_CONV", inputs, [builtin.output("float32")], "TransposeConv", **fields)
    x = random.standard_normal((1, 4, 6, 20), np.float32)
    (got,) = runnel.load(custom.content()).run(x).values()
    assert_same(got, invoke(reference(builtin.content()), [x])[0])


def adder():
    w = Writer()
    inputs = [w.input("float32", (3,)), w.constant(np.float32([1, 2, 3]))]
    return w.op("ADD", inputs, [w.output("float32")], "Add")


def test_buffer_after_the_flatbuffer():
    w = adder()
    buffer = w.model.buffers[1]
    buffer.data, buffer.offset, buffer.size = None, 4096, 12
    content = w.content().ljust(4096, b"\0") + np.float32([10, 20, 30]).tobytes()
    assert runnel.load(content).run([1, 1, 1])["t2"].tolist() == [11, 21, 31]


def label_metadata(name):
    """The metadata's tables down to one output's label file: each holds a list of the next."""
    builder = flatbuffers.Builder()
    text = builder.CreateString(name)
    builder.StartObject(3)
    builder.PrependUOffsetTRelativeSlot(0, text, 0)
    builder.PrependInt8Slot(2, 2, 0)
    table = builder.EndObject()
    for slot in (6, 3, 3):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(table)
        tables = builder.EndVector()
        builder.StartObject(slot + 1)
        builder.PrependUOffsetTRelativeSlot(slot, tables, 0)
        table = builder.EndObject()
    builder.Finish(table, b"M001")
    return np.frombuffer(builder.Output(), np.uint8)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_labels(compression):
    w = adder()
    entry = schema.MetadataT()
    entry.name, entry.buffer = "TFLITE_METADATA", len(w.model.buffers)
    w.model.metadata = [entry]
    w.constant(label_metadata("names.txt"))
    file = io.BytesIO(w.content())
    assert runnel.load(file.getvalue()).labels == ()
    with zipfile.ZipFile(file, "a", compression) as archive:
        archive.writestr("vocabulary.txt", "a\nb\n")
        archive.writestr("names.txt", "\ufeffcat\r\nred fox\r\nowl")
    assert runnel.load(file.getvalue()).labels == ("cat", "red fox", "owl")


@pytest.mark.parametrize("dtype, quant", [("float32", None), ("int8", Quant(0.04, -9))])
def test_gelu_with_erf(dtype, quant):
    w = Writer()
    w.op("GELU", [w.input(dtype, SHAPE, quant)], [w.output(dtype, (), quant)], "Gelu")
    assert_matches(w.content())

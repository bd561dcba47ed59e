"""Damaged and unsupported .tflite files get a message that names the cause."""

import contextlib

import numpy as np
import pytest
import runnel
from litert import Quant, Writer, random_like, reference
from runnel import lite

QUANT = Quant(0.05, 3)


def network(quant=QUANT):
    w = Writer()
    weights = w.constant(np.arange(108, dtype=np.int8).reshape(4, 3, 3, 3), Quant([0.01] * 4))
    bias = w.constant(np.arange(4, dtype=np.int32), Quant([0.0005] * 4))
    x, a, b = (
        w.input("int8", (1, 6, 6, 3), quant),
        w.tensor("int8", (), QUANT),
        w.tensor("int8", (), QUANT),
    )
    w.op("CONV_2D", [x, weights, bias], [a], "Conv2D", strideW=1, strideH=2)
    w.op("MEAN", [a, w.constant(np.int32([1, 2]))], [b], "Reducer")
    return w.op("SOFTMAX", [b], [w.output("int8", (), Quant(1 / 256, -128))], "Softmax", beta=1)


def refusal(content):
    with pytest.raises(runnel.Error) as error:
        runnel.load(content)
    return str(error.value)


@pytest.mark.parametrize(
    "quant, message",
    [
        (Quant(-1.0), 'tensor "t2": its scale -1 is impossible'),
        (Quant(float("inf")), "its scale inf is impossible"),
        (Quant(float("nan")), "its scale nan is impossible"),
        (Quant(0.1, 200), 'tensor "t2": its zero point 200 is outside the range of int8'),
        (Quant([0.1, 0.2]), "its 2 scales do not fit axis 0"),
        (Quant(1e30), "impossible multiplier"),
        (None, "has no scale"),
    ],
)
def test_impossible_quantisation(quant, message):
    assert message in refusal(network(quant).content())


@pytest.mark.parametrize(
    "name, message", [("edgetpu-custom-op", "Edge TPU"), ("MyOwnOp", "MyOwnOp")]
)
def test_custom_op(name, message):
    w = Writer()
    w.op(name, [w.input("float32", (2,))], [w.output("float32")], b"\1\2")
    assert message in refusal(w.content())


def test_short_buffer():
    w = network()
    w.model.buffers[1].data = w.model.buffers[1].data[:50]
    assert "int8[4,3,3,3], but its buffer holds 50 bytes" in refusal(w.content())


def test_tensor_that_nothing_computes():
    w = network()
    w.graph.operators.reverse()
    assert 'tensor "t4" has no value' in refusal(w.content())


def test_recursive_subgraph():
    w = Writer()
    w.op("WHILE", [w.input("bool")], [w.output("bool")], "While")
    assert "recursive" in refusal(w.content())


def test_float_data_for_a_quantised_input():
    content, floats = network().content(), np.zeros((1, 6, 6, 3), np.float32)
    with pytest.raises(runnel.Error, match="scale 0.05"):
        runnel.load(content).run(floats)
    interpreter = lite.Interpreter(model_content=content)
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match="scale 0.05"):
        interpreter.set_tensor(2, floats)


def test_every_truncation_is_refused():
    content = network().content()
    for size in range(8, len(content) - 8):
        assert "damaged or cut short" in refusal(content[:size])


def test_damaged_bytes_never_crash():
    content = network().content()
    random = np.random.default_rng(3)
    x = random_like(reference(content).get_input_details()[0], random)
    survivors = 0
    for place in range(len(content)):
        for byte in (0, 0x7F, 0xFF, content[place] ^ 1):
            damaged = content[:place] + bytes([byte]) + content[place + 1 :]
            with contextlib.suppress(runnel.Error):
                lite.Interpreter(model_content=damaged)
            with contextlib.suppress(runnel.Error):
                runnel.load(damaged, threads=1).run(x)
                survivors += 1
    assert 0 < survivors < 4 * len(content)

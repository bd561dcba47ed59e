"""Whole models from the converter: state, tables, Flex ops, sparsity, and LiteRT's interface."""

import numpy as np
import pytest
import runnel
import tensorflow as tf
import tf_keras
from litert import assert_matches, assert_same, configure, convert, invoke, op_names, reference
from runnel import lite
from support import normal_draws

random = np.random.default_rng(4)
normal = normal_draws(random)


@pytest.fixture(scope="module")
def lstm(tmp_path_factory):
    tf_keras.utils.set_random_seed(0)
    layer = tf_keras.layers.LSTM(19, return_sequences=True, batch_input_shape=(2, 6, 16))
    folder = str(tmp_path_factory.mktemp("lstm"))
    model = tf_keras.Sequential([layer])
    call = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec((2, 6, 16)))
    tf.saved_model.save(model, folder, call)
    return folder


@pytest.mark.parametrize(
    "mode", ["int8", *(pytest.param(mode, marks=pytest.mark.slow) for mode in ("float", "dynamic"))]
)
def test_fused_lstm(lstm, mode):
    samples = [[normal(2, 6, 16)] for _ in range(8)]
    content = configure(tf.lite.TFLiteConverter.from_saved_model(lstm), mode, samples).convert()
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in op_names(content)
    assert_matches(content, calls=3, tolerance=0 if mode == "int8" else 2e-5)


@pytest.mark.parametrize("shape", [(9,), (9, 2, 4)])
def test_loops_write_their_lists_in_place(shape, cli, tmp_path):
    def running(x):
        return tf.scan(lambda h, row: tf.tanh(h + row), x, x[0])

    content = convert(running, [{"x": normal(*shape)}])
    assert "CONCATENATION" in op_names(content)
    assert_matches(content)
    (tmp_path / "loop.tflite").write_bytes(content)
    text = cli("opt", tmp_path / "loop.tflite", "--passes", "optimize").stdout
    assert "rn.scan" in text
    assert "rn.concat" not in text


class Counter(tf.Module):
    def __init__(self):
        self.total = tf.Variable([1.0, 2.0])
        words = tf.lookup.KeyValueTensorInitializer(["ant", "bee"], np.int64([5, 7]))
        self.words = tf.lookup.StaticHashTable(words, -1)

    @tf.function(input_signature=[tf.TensorSpec([2])], autograph=False)
    def add(self, x):
        def step(n):
            self.total.assign_add(x)
            return [n + 1]

        tf.while_loop(lambda n: n < 3, step, [0])
        return {"total": self.total.read_value()}

    @tf.function(input_signature=[tf.TensorSpec([None, 2])], autograph=False)
    def scale(self, x):
        return {"y": x * self.total}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def find(self, words):
        return {"ids": self.words.lookup(words), "size": self.words.size()}


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    module, folder = Counter(), str(tmp_path_factory.mktemp("counter"))
    tf.saved_model.save(module, folder, {k: getattr(module, k) for k in ("add", "scale", "find")})
    return tf.lite.TFLiteConverter.from_saved_model(folder).convert()


def test_signatures_share_variables_and_tables(counter):
    assert {"CALL_ONCE", "ASSIGN_VARIABLE", "WHILE", "HASHTABLE_FIND"} <= op_names(counter)
    ours, theirs = lite.Interpreter(model_content=counter), reference(counter, "BUILTIN")
    assert ours.get_signature_list() == theirs.get_signature_list()
    calls = [("add", {"x": normal(2)}), ("scale", {"x": normal(3, 2)})] * 2
    for key, inputs in [*calls, ("find", {"words": np.array([b"bee", b"cow", b"ant"])})]:
        got, wanted = (each.get_signature_runner(key)(**inputs) for each in (ours, theirs))
        assert got.keys() == wanted.keys()
        for name in wanted:
            assert_same(got[name], wanted[name])
    ours.reset_all_variables()
    assert ours.get_signature_runner("scale")(x=np.ones((1, 2), "f"))["y"].tolist() == [[1, 2]]


def test_flex_ops():
    def function(x, s):
        return {
            "y": tf.math.cumprod(tf.math.erf(x), 1, reverse=True),
            "n": tf.strings.length(s, unit="UTF8_CHAR"),
        }

    inputs = {"x": normal(3, 5), "s": np.array(["né".encode(), b""], object)}
    content = convert(function, [inputs], "flex")
    assert {"FlexErf", "FlexCumprod", "FlexStringLength"} <= op_names(content)
    got = runnel.load(content).run(inputs)
    for name, want in function(**inputs).items():
        assert_same(got[name], want.numpy())


def test_sparse_weights():
    blocks = normal(16, 32) * np.repeat(random.random((16, 8)) < 0.2, 4, 1)
    scattered = normal(1, 1, 32, 8) * (random.random((1, 1, 32, 8)) < 0.15)

    @tf.function(input_signature=[tf.TensorSpec((3, 32))], autograph=False)
    def function(x):
        return x @ blocks.T, tf.nn.conv2d(x[None, None], scattered, 1, "SAME")

    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function()], tf.Module()
    )
    converter.optimizations = [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]
    content = converter.convert()
    assert "DENSIFY" in op_names(content)
    assert_matches(content)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    weights = normal(3, 3, 2, 5)

    @tf.function(input_signature=[tf.TensorSpec((None, 6, 6, 2), name="image")], autograph=False)
    def function(image):
        return tf.nn.softmax(tf.reduce_mean(tf.nn.conv2d(image, weights, 1, "SAME"), (1, 2)))

    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function()], tf.Module()
    )
    configure(converter, "int8", [[normal(1, 6, 6, 2)] for _ in range(4)])
    converter.inference_input_type = converter.inference_output_type = tf.uint8
    path = tmp_path_factory.mktemp("classifier") / "model.tflite"
    path.write_bytes(converter.convert())
    return path


def test_interpreter_follows_litert(classifier):
    both = lite.Interpreter(str(classifier), num_threads=2), reference(classifier.read_bytes())
    for shape in [(1, 6, 6, 2), (3, 6, 6, 2), (2, 9, 4, 2)]:
        for interpreter in both:
            interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], shape)
            interpreter.allocate_tensors()
        np.testing.assert_equal(*(each.get_input_details() for each in both))
        np.testing.assert_equal(*(each.get_output_details() for each in both))
        x = random.integers(0, 256, shape, np.uint8)
        np.testing.assert_equal(*(invoke(each, [x]) for each in both))


def test_interpreter_views_and_inner_tensors(classifier):
    ours = lite.Interpreter(classifier)
    kind = tf.lite.experimental.OpResolverType.BUILTIN_REF
    theirs = tf.lite.Interpreter(
        str(classifier), experimental_op_resolver_type=kind, experimental_preserve_all_tensors=True
    )
    x = random.integers(0, 256, (6, 6, 2), np.uint8)
    for interpreter in (ours, theirs):
        interpreter.allocate_tensors()
        interpreter.tensor(interpreter.get_input_details()[0]["index"])()[0] = x
        interpreter.invoke()
    for detail in ours.get_tensor_details():
        assert_same(ours.get_tensor(detail["index"]), theirs.get_tensor(detail["index"]))


def test_interpreter_faults(classifier):
    interpreter = lite.Interpreter(classifier)
    with pytest.raises(RuntimeError, match="allocate_tensors"):
        interpreter.invoke()
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match=r"has shape \[1, 6, 6, 2\], but was given \[6, 6, 2\]"):
        interpreter.set_tensor(0, np.zeros((6, 6, 2), np.uint8))
    with pytest.raises(RuntimeError, match="cannot be"):
        interpreter.resize_tensor_input(0, (1, 7, 6, 2), strict=True)
    with pytest.raises(ValueError, match="not a .tflite file"):
        lite.Interpreter(model_content=b"hello, world")

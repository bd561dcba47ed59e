"""Quantised conversions: their size, their error in LiteRT, and their sample data."""

import numpy as np
import pytest
import runnel
import tensorflow as tf
from converting import W, assert_outputs, classifier, lite_runner, normal, restart_draws, save


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    restart_draws()


@pytest.fixture(scope="module")
def saved_classifier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classifier")
    return folder, save(folder, classifier, (None, 8, 8, 4))


@pytest.mark.parametrize(
    ("mode", "share", "tolerance"),
    [("float16", 0.6, 2e-3), ("dynamic", 0.45, 0.02), ("int8", 0.55, 0.05)],
)
def test_quantisation_shrinks_the_file(saved_classifier, tmp_path, mode, share, tolerance):
    folder, expected = saved_classifier
    report = runnel.convert(folder, tmp_path / "out.tflite", mode, {"x0": normal(100, 8, 8, 4)})
    assert report.bytes < share * report.float_bytes
    (error,) = report.errors
    assert 0 < error.rms_error <= error.max_error < tolerance * error.largest
    x = normal(4, 8, 8, 4)
    assert_outputs(lite_runner(tmp_path / "out.tflite")(x0=x), expected(x), tolerance)


@pytest.mark.parametrize("samples", [None, {"arg0": np.float32(1), "arg1": np.ones((1, 3), "f")}])
def test_an_unused_input_needs_no_rank_to_be_quantised(tmp_path, samples):
    (tmp_path / "m.mlir").write_text("""
      func.func @main(%unused: tensor<*xf32>, %x: tensor<3xf32>) -> tensor<3xf32> {
        %0 = "tf.Neg"(%x) : (tensor<3xf32>) -> tensor<3xf32>
        return %0 : tensor<3xf32>
      }""")
    report = runnel.convert(tmp_path / "m.mlir", tmp_path / "m.tflite", "float16", samples)
    assert [error.max_error for error in report.errors] == [0]


@pytest.mark.parametrize("mode", ["dynamic", "int8"])
def test_quiet_bands_survive_quantisation(tmp_path, mode):
    def function(x):
        bank = tf.signal.linear_to_mel_weight_matrix(16, 129, 8000)
        return tf.math.log(tf.abs(tf.signal.stft(x, 256, 128)) ** 2 @ bank + 1e-9)

    expected = save(tmp_path / "model", function, (None, 512))
    x = np.sin(np.arange(512, dtype=np.float32) * 0.3) + normal(4, 512, scale=1e-3)
    runnel.convert(tmp_path / "model", tmp_path / "out.tflite", mode, x)
    assert_outputs(lite_runner(tmp_path / "out.tflite")(x0=x), expected(x), 1e-3)


def test_the_bias_makes_up_for_rounded_weights(tmp_path):
    weights = np.full((300, 4), 0.0137, np.float32)
    weights[0] = 1  # so the others all round up, to 2/127
    expected = save(tmp_path / "model", lambda x: x @ weights - 4, (None, 300))
    x = 1 + normal(50, 300, scale=0.1)
    (error,) = runnel.convert(tmp_path / "model", tmp_path / "out.tflite", "int8", x).errors
    assert error.max_error < 0.03
    assert_outputs(lite_runner(tmp_path / "out.tflite")(x0=x), expected(x), 0.03)


def test_trained_ranges_are_kept(tmp_path):
    def trained(x):
        x = tf.quantization.fake_quant_with_min_max_args(x, -2, 3.1)
        w = tf.quantization.fake_quant_with_min_max_args(W["dense"], -1.27, 1.27, narrow_range=True)
        return tf.quantization.fake_quant_with_min_max_args(tf.nn.relu(x @ w), 0, 2.55)

    expected = save(tmp_path / "model", trained, (1, 32))
    runnel.convert(tmp_path / "model", tmp_path / "out.tflite", "int8")
    interpreter = tf.lite.Interpreter(str(tmp_path / "out.tflite"))
    tensors = interpreter.get_tensor_details()
    ranges = [t["quantization"] for t in tensors if t["dtype"] == np.int8 and t["shape"][0] == 1]
    np.testing.assert_allclose(sorted(ranges), [(0.01, -128), (0.02, -28)], 1e-5)
    (weights,) = (t for t in tensors if t["dtype"] == np.int8 and t["shape"][0] == 400)
    steps = 0.01 / weights["quantization_parameters"]["scales"]
    np.testing.assert_allclose(steps, np.round(steps), 1e-5)  # so no weight is rounded again
    x = normal(1, 32)
    assert_outputs(interpreter.get_signature_runner()(x0=x), expected(x), 0.02)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "needs sample inputs"),
        (np.zeros((0, 8, 8, 4), np.float32), "empty"),
        (np.zeros((5, 8, 8), np.float32), r"wants samples of float32\[\?,8,8,4\]"),
        (np.zeros((5, 8, 8, 4), np.int32), "the data is int32"),
        (np.full((5, 8, 8, 4), np.nan), "no finite float32"),
        ({"a": np.zeros(1), "b": np.zeros(1)}, 'nothing for input "x0"'),
    ],
)
def test_bad_calibration_data_is_an_error(saved_classifier, tmp_path, data, message):
    with pytest.raises(runnel.Error, match=message):
        runnel.convert(saved_classifier[0], tmp_path / "out.tflite", "int8", data)
    assert not list(tmp_path.iterdir())


def test_quantising_reports_sizes_and_errors(cli, saved_classifier, tmp_path):
    model, _ = saved_classifier
    np.savez(tmp_path / "data.npz", x0=normal(2, 8, 8, 4))
    words = ("convert", model, "-o", tmp_path / "b.tflite", "--quantize")
    report = cli(*words, "int8", "--calibrate", tmp_path / "data.npz").stdout
    assert "% of the float model's" in report
    assert "y0: largest error" in report
    assert "float16, dynamic or int8" in cli(*words, "int4", status=2).stderr
    assert "must end in" in cli("convert", model, "-o", tmp_path / "b.onnx", status=2).stderr

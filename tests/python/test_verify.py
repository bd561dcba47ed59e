"""`runnel verify`, and the records that `python -m runnel.record` makes for it."""

import json
import sys

import numpy as np
import pytest
import tensorflow as tf
from runnel import record

WEIGHTS = np.random.default_rng(0).standard_normal((40, 40)).astype(np.float32)
X = np.linspace(-1, 1, 80, dtype=np.float32).reshape(2, 40)


def write_graph(path, offset=1.0):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 40], "x")
        shifted = tf.add(tf.tanh(x @ WEIGHTS, "hidden"), offset, "shifted")
        tf.square(shifted, "y")
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


def write_counter(folder, step=1.0):
    module = tf.Module()
    module.total = tf.Variable(0.0)

    def count(x, word):
        return {"total": module.total.assign_add(step * tf.reduce_sum(x)), "echo": word + "!"}

    specs = [tf.TensorSpec([None], tf.float32, "x"), tf.TensorSpec([], tf.string, "word")]
    module.count = tf.function(count, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(folder), module.count)
    return folder


def run_record(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["record", *map(str, words)])
    record.main()


def test_a_model_agrees_with_its_plain_form_and_its_conversions(cli, tmp_path):
    model = write_graph(tmp_path / "a.pb")
    assert 'output "y:0"' in cli("verify", model).stdout
    for name in ("b.tflite", "b.pb", "b.pbtxt", "b.mlir"):
        assert "bytes" in cli("convert", model, "-o", tmp_path / name).stdout
        cli("verify", model, tmp_path / name)


def test_the_first_differing_tensor_is_named(cli, tmp_path):
    first, second = write_graph(tmp_path / "a.pb"), write_graph(tmp_path / "b.pb", 1.01)
    assert 'first part at tensor "shifted"' in cli("verify", first, second, status=1).stdout
    cli("verify", first, second, "--tolerance", 0.02)
    cli("convert", second, "-o", tmp_path / "b.tflite")
    done = cli("verify", first, tmp_path / "b.tflite", status=1)
    assert 'first part at tensor "shifted"' in done.stdout


def test_a_record_replays_calls_in_order(cli, tmp_path, monkeypatch):
    model = write_counter(tmp_path / "model")
    (tmp_path / "first.json").write_text('{"x": [1, 2], "word": "h\\u00e9"}')
    np.savez(tmp_path / "second.npz", x=X[0], word="ho")
    inputs = ("-i", tmp_path / "first.json", "-i", tmp_path / "second.npz")
    run_record(monkeypatch, model, *inputs, "--repeat", 2, "-o", tmp_path / "record")
    assert 'call 4, output "total"' in cli("verify", model, "--expect", tmp_path / "record").stdout

    other = write_counter(tmp_path / "other", 1.1)
    done = cli("verify", other, "--expect", tmp_path / "record", status=1)
    assert 'call 1, output "total": off by 0.3' in done.stdout
    assert "4 outputs differ" in done.stderr
    with pytest.raises(SystemExit, match="is in the way"):
        run_record(monkeypatch, model, *inputs, "-o", tmp_path / "record")


@pytest.mark.parametrize("given", ["", "7/saved_model.pb"])
def test_record_finds_a_saved_model_as_verify_does(cli, tmp_path, given):
    write_counter(tmp_path / "saved_model/7")
    model, folder = tmp_path / "saved_model" / given, tmp_path / "records/first"
    record.record(model, folder, [{"x": [1, 2], "word": "a"}])
    cli("verify", model, "--expect", folder)


def test_records_of_a_graph_and_its_conversion_serve_for_both(cli, tmp_path):
    models = write_graph(tmp_path / "a.pb"), tmp_path / "b.tflite"
    cli("convert", models[0], "-o", models[1])
    for number, source in enumerate(models):
        record.record(source, tmp_path / f"record{number}", [{"": X}])
        for model in models:
            cli("verify", model, "--expect", tmp_path / f"record{number}")


def test_a_record_may_stack_its_calls(cli, tmp_path):
    model = write_counter(tmp_path / "model")
    np.save(tmp_path / "x.npy", np.float32([[1, 2], [3, 4]]))
    np.save(tmp_path / "total.npy", np.float32([3, 11]))
    (tmp_path / "word.json").write_text('{"shape": [2], "b64": ["YQ==", "Yg=="]}')
    (tmp_path / "echo.json").write_text('{"shape": [2], "b64": ["YSE=", "YiE="]}')
    inputs = {"x": "x.npy", "word": "word.json"}
    calls = {"steps": 2, "inputs": inputs, "outputs": {"total": "total.npy", "echo": "echo.json"}}
    case = {"signature": "serving_default", "sequence": calls}
    (tmp_path / "case.json").write_text(json.dumps(case))
    printed = cli("verify", model, "--expect", tmp_path, status=1).stdout
    assert printed.count("identical") == 3 and 'call 2, output "total": off by 1 ' in printed

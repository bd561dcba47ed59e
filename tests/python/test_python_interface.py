"""The Python package: conversions, state, threads, limits on calls, and its conveniences."""

import multiprocessing
import os
import pickle
import shutil
import signal
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pytest
import runnel
import tensorflow as tf
import tf_keras
from support import assert_same_bits, typed


@pytest.fixture(scope="module")
def digits(root):
    return runnel.load(root / "examples/digits/model", threads=2)


@pytest.fixture(scope="module")
def pictures():
    return np.random.default_rng(0).uniform(0, 255, (70, 8, 8, 1)).astype(np.float32)


@pytest.fixture(scope="module")
def endless():
    body = lambda n: tf.while_loop(lambda i: i != n, lambda i: [(i + 1) % 7], [0])[0]  # noqa: E731
    return runnel.load(typed(body, n=([], tf.int32)))


def test_the_demo_model_matches_tensorflow(root, digits, pictures):
    saved = tf.saved_model.load(root / "examples/digits/model")
    want = saved.serve(pictures)["digit"]
    np.testing.assert_allclose(digits(image=pictures)["digit"], want, atol=2e-4)
    assert "image: float32[?,8,8,1]" in repr(digits)


def test_any_layout_of_floats_gives_the_same_bits(digits, pictures):
    want = digits(pictures)["digit"]
    forms = [pictures.tolist(), np.asfortranarray(pictures), memoryview(pictures)]
    for given in [*forms, pictures.astype(">f4"), pictures.astype("f8"), tf.constant(pictures)]:
        assert_same_bits(digits.run({"image": given})["digit"], want)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"image": np.zeros((1, 8, 8, 1), np.int32)}, r"wants float32\[\?,8,8,1\].*int32"),
        ({"image": np.zeros((8, 8), np.float32)}, r"wants float32\[\?,8,8,1\].*float32\[8,8\]"),
        ({"image": np.full((1, 8, 8, 1), 1e300)}, "overflows float32"),
        ({"picture": 1}, 'no input "picture"; the model has "image"'),
        ({}, 'input "image" is missing'),
    ],
)
def test_a_wrong_input_says_what_is_wanted(digits, given, message):
    with pytest.raises(runnel.Error, match=message):
        digits.run(given)


def test_an_unknown_signature_lists_those_that_exist(digits):
    with pytest.raises(runnel.Error, match='"other"; the model has "serving_default"'):
        digits.signatures["other"]


def test_threads_take_turns_at_state_and_sessions_have_their_own():
    total = tf.Variable(0)
    model = runnel.load(typed(lambda n: {"total": total.assign_add(n)}, n=([], tf.int32)))
    with ThreadPoolExecutor(4) as pool:
        seen = sorted(int(result["total"]) for result in pool.map(model, [1] * 400))
    assert seen == list(range(1, 401))
    assert model.session()(5)["total"] == 5
    model.reset()
    assert model(2)["total"] == 2


def test_many_threads_and_shapes_get_the_same_bits(digits, pictures):
    want = [digits(pictures[:n])["digit"] for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for n, got in enumerate(pool.map(lambda n: digits(pictures[: n % 40]), range(200))):
            assert_same_bits(got["digit"], want[n % 40])


def test_a_call_can_be_stopped_and_the_model_stays_usable(endless):
    with pytest.raises(runnel.Error, match="longer than its limit"):
        endless.run(9, timeout=0.05)
    with pytest.raises(runnel.Error, match="timeout cannot be -1"):
        endless.run(3, timeout=-1)
    threading.Timer(0.2, endless.cancel).start()
    with pytest.raises(runnel.Error, match="cancelled"):
        endless.run(9, timeout=60)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        endless.run(9, timeout=60)
    signal.signal(signal.SIGINT, before)
    assert list(endless(3).values()) == [3]


def test_a_pickle_carries_the_model(root, digits, pictures, tmp_path):
    folder = shutil.copytree(root / "examples/digits/model", tmp_path / "model")
    model = runnel.load(folder)
    stored = pickle.dumps(model)
    shutil.rmtree(folder)
    np.testing.assert_array_equal(pickle.loads(stored).predict(pictures), digits.predict(pictures))
    with pytest.raises(runnel.Error, match="has changed"):
        pickle.dumps(model)


def test_a_pickle_holds_the_files_that_were_loaded(root, digits, pictures, tmp_path, monkeypatch):
    for name in ("model", "next"):
        shutil.copytree(root / "examples/digits/model", tmp_path / name)
    (tmp_path / "model/variables").rename(tmp_path / "weights")
    (tmp_path / "model/variables").symlink_to(tmp_path / "weights")
    (tmp_path / "model/inner").mkdir()
    monkeypatch.chdir(tmp_path / "model/inner")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    copy = pickle.loads(pickle.dumps(runnel.load("..")))
    np.testing.assert_array_equal(copy.predict(pictures), digits.predict(pictures))
    del copy
    assert not any((tmp_path / "temporary").iterdir())

    (tmp_path / "current").symlink_to("model")
    model = runnel.load(tmp_path / "current")
    (tmp_path / "current").unlink()
    (tmp_path / "current").symlink_to("next")
    with pytest.raises(runnel.Error, match="has changed"):
        pickle.dumps(model)


def test_a_pickle_carries_a_composite(tmp_path):
    (tmp_path / "twice.mlir").write_text("""
        func.func @twice(%x: tensor<f32>) -> tensor<f32> attributes {rn.composite = "Twice"} {
          %y = "tf.AddV2"(%x, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
          return %y : tensor<f32>
        }""")
    graph = b"""
        node {name: 'x' op: 'Placeholder' attr {key: 'dtype' value {type: DT_FLOAT}}}
        node {name: 'y' op: 'Twice' input: 'x' attr {key: 'T' value {type: DT_FLOAT}}}"""
    stored = pickle.dumps(runnel.load(graph, composites=str(tmp_path / "twice.mlir")))
    (tmp_path / "twice.mlir").unlink()
    assert pickle.loads(pickle.dumps(pickle.loads(stored)))(4.0)["y:0"] == 8


def test_a_model_with_workers_survives_fork(digits, pictures):
    want = digits(pictures)["digit"]

    def in_child():
        assert_same_bits(digits(pictures)["digit"], want)
        os._exit(len(os.listdir("/proc/self/task")))

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 2  # its own thread, and a new worker


@pytest.mark.parametrize("keras", [tf_keras, tf.keras], ids=["keras2", "keras3"])
def test_a_live_keras_model_predicts_in_batches(keras, capsys):
    live = keras.Sequential([keras.Input((5,)), keras.layers.Dense(3, "tanh")])
    rows = np.random.default_rng(0).standard_normal((50, 5)).astype(np.float32)
    got = runnel.load(live).predict(rows, batch_size=16, verbose=True)
    np.testing.assert_allclose(got, live(rows), atol=2e-4)
    assert "50/50 rows" in capsys.readouterr().err


@pytest.mark.parametrize("keras", [tf_keras, tf.keras], ids=["keras2", "keras3"])
def test_keras_models_take_inputs_as_keras_does(keras):
    class Doubling(keras.Model):
        def call(self, x):
            return 2 * x

    x = np.float32([[1], [2], [3]])
    subclassed = Doubling()
    subclassed(x[:2])
    np.testing.assert_array_equal(runnel.load(subclassed)(x)["output_0"], 2 * x)
    z, a = keras.Input((1,), name="z"), keras.Input((1,), name="a")
    listed = pickle.loads(pickle.dumps(runnel.load(keras.Model([z, a], z - a, name="gap"))))
    np.testing.assert_array_equal(listed.predict([3 * x, x[:, 0]]), 2 * x)
    assert repr(listed).startswith("<runnel.Model gap (a: ")


class Exported:
    """Speaks DLPack and nothing else."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_predict_takes_rows_in_any_form(root, digits, pictures):
    want = digits(pictures)["digit"]
    dataset = tf.data.Dataset.from_tensor_slices((pictures, np.zeros(70))).batch(16)
    for rows in (dataset, iter(np.split(pictures, 7)), Exported(pictures), memoryview(pictures)):
        np.testing.assert_allclose(digits.predict(rows), want, atol=2e-4)
    fixed = runnel.load(
        root / "examples/digits/model", shapes={next(iter(digits.inputs)): [4, 8, 8, 1]}
    )
    np.testing.assert_allclose(fixed.predict(pictures), want, atol=2e-4)


def test_predict_names_an_output_whose_batches_do_not_join():
    model = runnel.load(typed(lambda n: {"mask": tf.sequence_mask(n)}, n=([None], tf.int32)))
    with pytest.raises(runnel.Error, match=r'"mask" has rows of shapes \[2\] and \[3\]'):
        model.predict([1, 2, 3], batch_size=2)


def test_a_data_frame_gives_inputs_by_name():
    body = lambda age, size: size + tf.cast(age, "float32")[:, None]  # noqa: E731
    model = runnel.load(typed(body, age=([None], tf.int32), size=([None, 1], tf.float32)))
    frame = pandas.DataFrame({"note": ["a", "b"], "size": [10, 20], "age": [1, 2]})
    assert model.predict(frame).tolist() == [[11], [22]]
    with pytest.raises(runnel.Error, match='no column named exactly "age"$'):
        model.predict(frame.rename(columns={"age": "Age"}))


def test_a_fork_during_a_call_on_state_neither_hangs_nor_harms_the_parent():
    total = tf.Variable(0)

    def body(n):
        step = lambda i: [(i + 1) % 7 + 0 * total.assign_add(1)]  # noqa: E731
        return tf.while_loop(lambda i: i != n, step, [0])[0]

    model = runnel.load(typed(body, n=([], tf.int32)))

    def in_child():
        with pytest.raises(runnel.Error, match="forked"):
            model.run(1, timeout=20)
        os._exit(model.session()(3)["output_0"])

    with ThreadPoolExecutor(1) as pool:
        endless_call = pool.submit(model.run, -1, timeout=60)
        for _ in range(100):  # until the call has begun
            child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
            child.start()
            child.join(60)
            if child.exitcode != 1:
                break
        model.cancel()
        assert child.exitcode == 3 and isinstance(endless_call.exception(), runnel.Error)
    assert pickle.loads(pickle.dumps(model))(2)["output_0"] == 2


def test_large_results_belong_to_the_caller():
    def body(x):
        y = x + 1
        return {"y": y, "again": y, "z": x * 2, "part": (x * 3)[:2]}

    model = runnel.load(typed(body, x=([None, 200], tf.float32)))
    kept = {}
    for i in range(12):
        results = model(np.full((200, 200), i, np.float32))
        results["again"] += 100
        if i % 3:
            kept[i] = results
    del model
    for i, results in kept.items():
        for name, value in {"y": i + 1, "again": i + 101, "z": 2 * i, "part": 3 * i}.items():
            assert (results[name] == value).all()


def test_a_loop_reuses_the_memory_of_dropped_results():
    model = runnel.load(typed(lambda x: {"y": x + 1}, x=([300, 300], tf.float32)))
    x, places = np.zeros((300, 300), np.float32), set()
    for _ in range(20):
        x = model(x)["y"]
        places.add(x.ctypes.data)
    assert (x == 20).all()
    assert len(places) <= 3

"""runnel.convert: LiteRT and TensorFlow must load what it writes, and give the same answers."""

import os
import subprocess
import sys

import numpy as np
import pytest
import runnel
import tensorflow as tf
from converting import W, assert_outputs, classifier, lite_runner, normal, restart_draws, save
from mlir_graph import Function


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    restart_draws()


def graph_runner(path):
    graph = tf.Graph()
    with graph.as_default():
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
    session = tf.compat.v1.Session(graph=graph)
    outputs = {op.name: op.outputs[0] for op in graph.get_operations() if op.name[0] == "y"}
    return lambda **inputs: session.run(outputs, {f"{name}:0": x for name, x in inputs.items()})


def windows(x):
    size = tf.shape(x)
    return [
        tf.nn.conv2d(x, W["conv"], 1, [[0, 0], [2, 0], [1, 1], [0, 0]], dilations=2),
        tf.nn.conv2d(x, W["conv"][:, :, :2], 1, "VALID"),
        tf.nn.conv1d(x[:, 0], W["conv"][0], 2, "SAME"),
        tf.nn.conv3d(x[:, None], W["conv"][None], [1] * 5, "SAME"),
        tf.nn.conv2d_transpose(x, W["conv"][..., :4], [size[0], 16, 16, 4], 2),
        tf.nn.avg_pool3d(x[..., None], 2, 2, "SAME"),
        tf.image.resize(x, [5, 11]),
        tf.image.resize(x, size[1:3] * 2, "nearest"),
        tf.compat.v1.image.resize_bicubic(x, [5, 11]),
    ]


def movement(x):
    rows = tf.shape(x)[0]
    return [
        x[:, ::-1],
        x[::2, 4:0:-2],
        x[-1],
        tf.pad(x, [[0, 1], [2, 0]], constant_values=3),
        tf.pad(x, [[0, 0], [2, 1]], "REFLECT"),
        tf.tile(tf.transpose(x), [2, rows]),
        tf.gather(x, tf.argmax(x, 1), batch_dims=1),
        tf.tensor_scatter_nd_update(x, [[0, 1], [0, 1]], [5.0, 7.0]),
        tf.tensor_scatter_nd_add(x, [[0]], x[:1]),
        tf.range(rows) // 2,
        tf.boolean_mask(x, x > 0),
        *tf.math.top_k(x, 3),
        tf.cumsum(x, 1, exclusive=True),
        tf.reduce_any(x > 1, 1),
        x,
    ]


def functions(x):
    small = tf.tanh(x) * 0.9
    unary = (tf.math.erf, tf.nn.softplus, tf.nn.elu, tf.nn.selu, tf.nn.leaky_relu, tf.nn.gelu)
    bounded = (tf.asin, tf.acos, tf.atan, tf.atanh, tf.tan, tf.sinh, tf.math.log1p)
    return [f(x) for f in (*unary, tf.nn.silu, tf.nn.log_softmax)] + [f(small) for f in bounded]


def spelled(x):
    """What LiteRT has no builtin for."""
    ids = tf.cast(tf.abs(x) * 3, tf.int32)
    parts = ids[:, 0] % 2
    places = tf.dynamic_partition(tf.range(tf.shape(x)[0]), parts, 2)
    rows = tf.dynamic_partition(x, parts, 2)
    picture = tf.reshape(x, [-1, 3, 2, 1])
    boxes = tf.sigmoid(x[:, :4]) * 1.2
    return [
        tf.dynamic_stitch(places, [rows[0] * 2, -rows[1]]),
        tf.math.bincount(ids, minlength=4, maxlength=4, axis=-1),
        tf.searchsorted(tf.sort(x[:, :5]), x, "right"),
        tf.math.cumprod(x, 1, exclusive=True, reverse=True),
        tf.argmax(x, 1) // 2,
        tf.asinh(x),
        tf.acosh(tf.abs(x) + 1),
        tf.image.crop_and_resize(picture, boxes, tf.range(tf.shape(x)[0]), [2, 3]),
        tf.image.resize(picture, [2, 5], "lanczos3"),
    ]


def decoding(x):
    def step(i, h, rows):
        return i + 1, tf.tanh(h @ W["cell"]), rows.write(i, h[0])

    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[6])
    start = (0, x[:1], rows)
    end = tf.while_loop(lambda i, h, _: (i < 2) | (tf.norm(h) > 1) & (i < 9), step, start)
    return end[2].stack()


def spectra(x):
    bins = tf.signal.rfft(x, [8])
    odd = tf.signal.rfft(x, [6])
    masked = bins * tf.cast(tf.sigmoid(tf.abs(bins)), tf.complex64)
    return tf.signal.irfft(masked, [8]), tf.math.imag(tf.signal.ifft(odd)), masked


def recurrence(x):
    steps = tf.transpose(x, [1, 0, 2])
    first = tf.zeros_like(steps[0])
    return tf.scan(lambda h, row: tf.tanh(h @ W["cell"] + row), steps, first, reverse=True)


def branches(x):
    def halve(count, y):
        return count + 1, tf.cond(count % 2 == 0, lambda: y * 0.5, lambda: y * tf.reduce_min(x * x))

    count, y = tf.while_loop(lambda _, y: tf.reduce_max(tf.abs(y)) > 0.01, halve, [0, x])
    chosen = tf.switch_case(count % 4, [lambda: y, lambda: x + 1, lambda: -y])
    return count, chosen, tf.cond(count % 2 == 0, lambda: W["cell"], lambda: -W["cell"])


def detections(x):
    corners = tf.sigmoid(x[..., :2])
    boxes = tf.concat([corners - 0.3, corners + 0.3], -1)
    scores = tf.round(x[..., 2:] * 2)
    return [
        *tf.image.combined_non_max_suppression(boxes[:, :, None], x[..., 1:], 3, 8, 0.4, -0.5),
        tf.image.non_max_suppression(boxes[0], scores[0, :, 0], 5, 0.4, -1.0),
        tf.image.non_max_suppression(boxes[0] * 0.1 + x[0, :, :1], scores[0, :, 0], 5, 0.0),
        *tf.image.non_max_suppression_with_scores(boxes[0], corners[0, :, 0], 4, 0.2, 0.1, 0.5),
    ]


def bags(x):
    """Ragged and sparse tensors, some of whose rows are empty."""
    ids = tf.cast(tf.nn.relu(x) * 1.4, tf.int64) % 6
    ragged = tf.ragged.boolean_mask(x, x > 0)
    by_ids = tf.RaggedTensor.from_value_rowids(ragged.values, ragged.value_rowids(), ragged.nrows())
    sparse = tf.sparse.from_dense(ids)
    lengths = tf.range(tf.shape(x)[0]) % 3 * 2 + 1
    logits = tf.transpose(x[..., None] * W["cell"][0, :3], [1, 0, 2])
    (labels,), cost = tf.nn.ctc_greedy_decoder(logits, lengths)
    return [
        ragged.to_tensor(-1),
        tf.concat([ragged[:, :2], x[:, :1], ragged], 1).to_tensor(),
        tf.ragged.range(ids[:, 0], ids[:, 1], ids[:, 2] % 2 * 3 - 1).to_tensor(),
        tf.argmin(ids, 1),
        by_ids.to_tensor(shape=[2, 2]),
        tf.RaggedTensor.from_row_splits(ragged, [0, 0, ragged.nrows()]).to_tensor(),
        *(
            tf.nn.safe_embedding_lookup_sparse(tf.constant(W["cell"]), sparse, combiner=combiner)
            for combiner in ("sum", "mean", "sqrtn")
        ),
        tf.sparse.to_dense(tf.sparse.reshape(sparse, [-1, 3, 2])),
        tf.sparse.to_dense(labels, -1),
        cost,
    ]


def cepstra(x):
    power, magnitude = (
        tf.raw_ops.AudioSpectrogram(
            input=tf.reshape(x, [-1, 2]), window_size=50, stride=15, magnitude_squared=squared
        )
        for squared in (True, False)
    )
    mfcc = tf.raw_ops.Mfcc(spectrogram=power, sample_rate=9000, filterbank_channel_count=15)
    return power, magnitude, mfcc


def many_axes(x):
    y = tf.reshape(x, [-1, 1, 2, 1, 3])
    other = tf.transpose(y, [1, 0, 3, 2, 4])
    return tf.where(y < other, y, 0.5), tf.pow(tf.abs(y), other), (y > 0) & (other > 0)


def gradients(x):
    weights = tf.reshape(tf.range(-36.0, 36.0) / 50, [3, 3, 4, 2])
    with tf.GradientTape() as tape:
        tape.watch([x, weights])
        convolutions = (tf.nn.depthwise_conv2d, tf.nn.conv2d)
        results = [tf.tanh(convolve(x, weights, [1, 2, 2, 1], "SAME")) for convolve in convolutions]
    return tape.gradient(results, [x, weights])


MODELS = {
    gradients: (5, 6, 4),
    bags: (6,),
    cepstra: (140,),
    many_axes: (6,),
    detections: (12, 3),
    classifier: (8, 8, 4),
    windows: (8, 8, 4),
    movement: (6,),
    functions: (6,),
    spelled: (6,),
    decoding: (6,),
    spectra: (7,),
    recurrence: (None, 6),
    branches: (6,),
}


@pytest.mark.parametrize("function", MODELS, ids=lambda function: function.__name__)
def test_every_exit_gives_tensorflows_answers(function, tmp_path):
    expected = save(tmp_path / "model", function, (None, *MODELS[function]))
    for ending in ("tflite", "pb", "pbtxt", "mlir"):
        report = runnel.convert(tmp_path / "model", tmp_path / f"out.{ending}")
        assert report.bytes == (tmp_path / f"out.{ending}").stat().st_size
    runners = [lite_runner(tmp_path / "out.tflite"), graph_runner(tmp_path / "out.pb")]
    runners += [runnel.load(tmp_path / name) for name in ("out.tflite", "out.mlir")]
    text = runnel.load(tmp_path / "out.pbtxt", inputs=["x0"], outputs=["y0"])
    for batch in (1, 3, 2):
        x = normal(batch, *(size or batch + 2 for size in MODELS[function]))
        for runner in runners:
            assert_outputs(runner(x0=x), expected(x))
        assert_outputs(text(x0=x), {"y0": expected(x)["y0"]})


def test_extremes_of_segments_can_be_infinite(tmp_path):
    def function(x):
        entries = tf.SparseTensor([[0, 0], [0, 1], [1, 0], [2, 1]], x, [3, 2])
        return [
            tf.math.segment_max(x, [0, 0, 2, 3]),
            tf.math.segment_min(-x, [0, 0, 2, 3]),
            tf.tensor_scatter_nd_max(x, [[0]], x[3:]),
            tf.tensor_scatter_nd_min(-x, [[1]], -x[:1]),
        ], tf.sparse.reduce_max(entries, 1)

    x = np.float32([-np.inf, -np.inf, np.finfo(np.float32).min, 1])
    expected = save(tmp_path / "all", function, (4,))(x)
    for name, found in runnel.load(tmp_path / "all")(x0=x).items():
        np.testing.assert_array_equal(found, expected[name])
    save(tmp_path / "dense", lambda x: function(x)[0], (4,))
    runnel.convert(tmp_path / "dense", tmp_path / "out.tflite")
    for name, found in lite_runner(tmp_path / "out.tflite")(x0=x).items():
        np.testing.assert_array_equal(found, expected[name])


def test_tiny_and_huge_values_keep_their_digits(tmp_path):
    def function(x):
        z = tf.complex(x, -2 * x)
        quotient = tf.complex(3 * x, x) / z
        unary = (tf.math.expm1, tf.math.erf, tf.math.erfc, tf.nn.softplus, tf.nn.selu)
        return [f(x) for f in unary] + [tf.math.real(quotient), tf.math.imag(quotient)]

    sizes = np.float32([1e-25, 1e-9, 1e-4, 0.01, 0.4, 1, 2.5, 4, 8, 12, 17, 60, 1e25])
    x = np.concatenate([sizes, -sizes])
    save(tmp_path / "model", function, x.shape)
    runnel.convert(tmp_path / "model", tmp_path / "out.tflite")
    found = lite_runner(tmp_path / "out.tflite")(x0=x)
    for i, wanted in enumerate(function(x.astype(np.float64))):
        wanted = tf.cast(wanted, tf.float32)
        if i == 4:  # TensorFlow's SELU subtracts 1 from exp(x)
            wanted = np.where(x < 0, 1.7580993 * np.expm1(np.minimum(x, 0)), wanted)
        np.testing.assert_allclose(found[f"y{i}"], wanted, 1e-5, 1e-37, err_msg=f"y{i}")


def test_mixed_precision_is_computed_in_float32_and_rounded(tmp_path):
    def function(x):
        y = tf.nn.conv2d(tf.cast(x, tf.float16), np.float16(W["conv"]), 1, "SAME")
        y = tf.nn.max_pool2d(tf.nn.relu(y + np.float16(W["bias"])), 2, 2, "VALID")
        y = tf.scan(lambda h, row: h * 0.5 + row, tf.reshape(y, [-1, 32]))
        return tf.cast(y @ np.float16(W["dense"]), tf.float32)

    expected = save(tmp_path / "model", function, (None, 4, 4, 4))
    runnel.convert(tmp_path / "model", tmp_path / "out.tflite")
    x = normal(3, 4, 4, 4)
    found = lite_runner(tmp_path / "out.tflite")(x0=x)
    assert_outputs(found, expected(x), 5e-3)
    np.testing.assert_array_equal(found["y0"], np.float16(found["y0"]))


def test_inputs_that_meet_in_a_loop_share_a_batch(tmp_path):
    def function(state, x):
        rows = tf.TensorArray(tf.float32, tf.shape(x)[1])

        def step(i, h, rows):
            h = tf.tanh(h @ W["cell"] + x[:, i])
            return i + 1, h, rows.write(i, h)

        return tf.while_loop(lambda i, *_: i < tf.shape(x)[1], step, (0, state, rows))[2].stack()

    expected = save(tmp_path / "model", function, (None, 6), (None, None, 6))
    runnel.convert(tmp_path / "model", tmp_path / "out.tflite")
    runner = lite_runner(tmp_path / "out.tflite")
    for batch, steps in [(1, 3), (4, 2)]:
        state, x = normal(batch, 6), normal(batch, steps, 6)
        assert_outputs(runner(x0=state, x1=x), expected(state, x))
    with pytest.raises(RuntimeError, match="out of bounds"):
        runner(x0=normal(1, 6), x1=normal(4, 2, 6))


def test_embeddings_tables_and_idle_seeds_are_frozen(tmp_path):
    module = tf.Module()
    module.rows, module.seed = tf.Variable(W["cell"]), tf.Variable([1, 2], dtype=tf.int64)
    pairs = tf.lookup.KeyValueTensorInitializer(np.int64([7, -3]), np.int64([1, 5]))
    module.table = tf.lookup.StaticHashTable(pairs, 0)

    def function(x):
        module.seed.assign(module.seed + 1)
        ids = module.table.lookup(tf.cast(x, tf.int64))
        return (
            tf.gather(module.rows, ids),
            module.rows.gather_nd(ids[:, None]),
            tf.raw_ops.VariableShape(input=module.rows.handle),
        )

    expected = save(tmp_path / "model", function, (None,), module=module)
    runnel.convert(tmp_path / "model", tmp_path / "out.pb")
    runner = graph_runner(tmp_path / "out.pb")
    again = runnel.load(tmp_path / "out.pb", inputs=["x0"], outputs=["y0", "y1", "y2"])
    for x in (np.float32([7, 2, -3]), np.float32([-3])):
        assert_outputs(runner(x0=x), expected(x))
        assert_outputs(again(x0=x), expected(x))


def test_assertions_are_kept(tmp_path):
    def function(x):
        with tf.control_dependencies([tf.debugging.assert_positive(x)]):
            return x * 2

    save(tmp_path / "model", function, (2,))
    runnel.convert(tmp_path / "model", tmp_path / "out.tflite")
    runner = lite_runner(tmp_path / "out.tflite")
    assert runner(x0=np.float32([1, 2]))["y0"].tolist() == [2, 4]
    with pytest.raises(RuntimeError, match="out of bounds"):
        runner(x0=np.float32([1, -2]))


def test_a_table_of_integers_becomes_a_search(tmp_path):
    module = tf.Module()
    pairs = tf.lookup.KeyValueTensorInitializer(
        np.int64([7, -3, 2**40, 1]), np.float32([1, 2, 3, 4])
    )
    module.table = tf.lookup.StaticHashTable(pairs, -1.0)
    save(
        tmp_path / "model", lambda x: module.table.lookup(tf.cast(x, tf.int64)), (7,), module=module
    )
    runnel.convert(tmp_path / "model", tmp_path / "out.tflite")
    found = lite_runner(tmp_path / "out.tflite")(x0=np.float32([1, 0, -3, -9, 7, 2**40, 2**41]))
    assert found["y0"].tolist() == [4, -1, 2, -1, 1, 3, -1]


def test_seeded_ops_of_one_name_have_streams_of_their_own(tmp_path):
    first, second = (tf.function(lambda s=s: tf.random.uniform([3], seed=s)) for s in (1, 2))
    expected = save(tmp_path / "model", lambda x: [f() + x for f in (first, second, first)], (3,))
    runnel.convert(tmp_path / "model", tmp_path / "out.mlir")
    models = [runnel.load(tmp_path / name) for name in ("model", "out.mlir")]
    for x in normal(2, 3):
        wanted = expected(x)
        for model in models:
            assert_outputs(model(x0=x), wanted)


def test_draws_without_a_seed_are_litert_s(tmp_path):
    save(tmp_path / "model", lambda x: x + tf.random.normal([4000]), (1,))
    runnel.convert(tmp_path / "model", tmp_path / "out.tflite")
    y = lite_runner(tmp_path / "out.tflite")(x0=np.float32([5]))["y0"]
    np.testing.assert_allclose([y.mean(), y.std()], [5, 1], atol=0.2)


def test_a_variable_that_changes_shape_is_refused(tmp_path):
    module = tf.Module()
    module.seen = tf.Variable([1.0], shape=[None])
    grow = lambda x: module.seen.assign(tf.concat([module.seen, x], 0))  # noqa: E731
    save(tmp_path / "model", grow, (1,), module=module)
    with pytest.raises(runnel.Error, match="must keep one shape"):
        runnel.convert(tmp_path / "model", tmp_path / "out.tflite")


def save_counter(folder):
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0])
    spec = tf.TensorSpec([2], tf.float32, "x")
    module.add = tf.function(lambda x: {"y": module.total.assign_add(x)}, input_signature=[spec])
    module.scale = tf.function(lambda x: {"y": module.total * x}, input_signature=[spec])
    tf.saved_model.save(module, str(folder), {"add": module.add, "scale": module.scale})


def test_signatures_share_their_state(tmp_path):
    save_counter(tmp_path / "model")
    runnel.convert(tmp_path / "model", tmp_path / "out.tflite")
    interpreter = tf.lite.Interpreter(str(tmp_path / "out.tflite"))
    add, scale = (interpreter.get_signature_runner(key) for key in ("add", "scale"))
    x = np.array([10, 20], np.float32)
    assert add(x=x)["y"].tolist() == [11, 22]
    assert add(x=x)["y"].tolist() == [21, 42]
    assert scale(x=x)["y"].tolist() == [210, 840]
    with pytest.raises(runnel.Error, match="variable that a signature writes"):
        runnel.convert(tmp_path / "model", tmp_path / "out.pb", signature="add")


def test_a_refusal_names_every_node_and_keeps_the_old_file(tmp_path):
    def function(x):
        return tf.math.lgamma(x, name="first"), tf.math.digamma(x, name="second")

    save(tmp_path / "model", function, (3,))
    output = tmp_path / "out.tflite"
    output.write_text("old")
    with pytest.raises(runnel.Error, match=r"(?s)2 nodes.*first.*lgamma.*second"):
        runnel.convert(tmp_path / "model", output)
    assert output.read_text() == "old"


def test_numbers_keep_their_point_in_any_locale(tmp_path):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de"], check=True)
    f = Function(is_typed=True)
    (tmp_path / "m.mlir").write_text(f.text(f.LeakyRelu(f.input(2), alpha=0.25)))
    program = """if True:
        import locale, runnel
        locale.setlocale(locale.LC_NUMERIC, "de")
        runnel.convert("m.mlir", "out.mlir"), runnel.convert("m.mlir", "out.pbtxt")
        assert locale.str(0.5) == "0,5"
    """
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    variables = {**os.environ, "LOCPATH": str(tmp_path), "PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=variables, check=True)
    for name in ("out.mlir", "out.pbtxt"):
        (y,) = runnel.load(tmp_path / name)(np.float32([-4, 4])).values()
        assert y.tolist() == [-1, 4]

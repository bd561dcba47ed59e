"""GraphDefs and SavedModels in the styles of TensorFlow 1 and 2, against TensorFlow."""

import contextlib
import shutil

import numpy as np
import pytest
import runnel
import tensorflow as tf
from google.protobuf import text_format
from support import control_flow
from tensorflow.core.protobuf import saved_model_pb2

v1 = tf.compat.v1
X = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)


@contextlib.contextmanager
def old_session():
    """A graph with Switch and Merge for control flow, and the float input x."""
    with control_flow(1), v1.Session() as session:
        yield session, v1.placeholder(tf.float32, [None, 4], "x")


def save(session, folder, signatures, **options):
    predict = v1.saved_model.predict_signature_def
    builder = v1.saved_model.Builder(str(folder))
    builder.add_meta_graph_and_variables(
        session, ["serve"], {key: predict(*ports) for key, ports in signatures.items()}, **options
    )
    builder.save()


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def positive(x):
    return tf.reduce_sum(x) > 0


def loop(x, step, count=3):
    return v1.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, step(i, y)), (0, x))[1]


def chained_conds(x):
    p = positive(x)
    y = v1.cond(p, lambda: x * 2, lambda: x - 1) + 1
    return v1.cond(p, lambda: y * x, lambda: -y)


def nested_conds(x):
    p = positive(x)
    return v1.cond(p, lambda: v1.cond(p, lambda: x + 1, lambda: x), lambda: chained_conds(-x))


def loop_on_its_data(x):
    scale = tf.reduce_max(tf.abs(x))
    return v1.while_loop(lambda y: tf.norm(y) < 9 * scale, lambda y: y * (1 + scale), [x])


def constant_branches(x):
    a, b = v1.cond(positive(x), lambda: (tf.constant(1.0), x), lambda: (tf.constant(2.0), x))
    return a * b


FLOWS = {
    "chained_conds": chained_conds,
    "nested_conds": nested_conds,
    "constant_branches": constant_branches,
    "loop_on_its_data": loop_on_its_data,
    "nested_loops": lambda x: loop(x, lambda i, y: loop(y, lambda _, z: tf.tanh(z + x), i)),
    "cond_in_loop": lambda x: loop(x, lambda i, y: v1.cond(i > 0, lambda: y * x, lambda: y + 1)),
    "loop_in_cond": lambda x: v1.cond(positive(x), lambda: loop(x, lambda _, y: y * x), lambda: x),
    "case": lambda x: v1.case([(x[0, 0] > 9, lambda: x), (positive(x), lambda: -x)], lambda: x * x),
    "switch_case": lambda x: v1.switch_case(tf.argmax(x[0], 0, tf.int32), [lambda: x, lambda: -x]),
    "map": lambda x: v1.map_fn(lambda row: chained_conds(row), x),
    "gradient": lambda x: v1.gradients(loop(x, lambda _, y: tf.sin(y)), x)[0],
}


@pytest.mark.parametrize("name", FLOWS)
def test_switch_and_merge(name):
    with old_session() as (session, x):
        y = tf.identity(FLOWS[name](x), "y")
        model = runnel.load(session.graph_def.SerializeToString(), inputs=["x"], outputs=["y"])
        for value in (X, -X):
            close(model(x=value)["y"], session.run(y, {x: value}))


def test_long_chain_needs_no_deep_stack():
    nodes = ['node {name: "0" op: "Placeholder" attr {key: "dtype" value {type: DT_FLOAT}}}']
    nodes += [f'node {{name: "{i + 1}" op: "Identity" input: "{i}"}}' for i in range(100_000)]
    close(runnel.load("\n".join(nodes).encode()).run({"0:0": X})["100000:0"], X)


@pytest.mark.parametrize("text", [False, True])
def test_inner_tensors(tmp_path, text):
    with old_session() as (session, x):
        scale = v1.placeholder_with_default(2.0, [], "scale")
        weights = np.random.default_rng(1).normal(size=(4, 1024)).astype(np.float32)
        _, right = tf.split(tf.matmul(x, weights, name="product"), 2, 1, name="halves")
        y = tf.multiply(right, scale, "y")
        path = tf.io.write_graph(session.graph, str(tmp_path), "g.pbtxt" if text else "g.pb", text)
        want = session.run(y, {x: X})
    close(runnel.load(path).run({"x:0": X})["y:0"], want)
    close(runnel.load(path, outputs=["halves:1"]).run({"x:0": X})["halves:1"], want / 2)
    inner = runnel.load(path, inputs=["halves:1", "scale"], outputs=["y"])
    close(inner.run({"halves:1": X, "scale": np.float32(3)})["y"], 3 * X)


def test_sliced_sharded_and_renamed_variables(tmp_path):
    with old_session() as (session, x):
        rows = v1.get_variable("rows", [4, 200], partitioner=v1.fixed_size_partitioner(3))
        columns = v1.get_variable("columns", [200, 5], partitioner=v1.fixed_size_partitioner(2, 1))
        bias = v1.get_variable("bias", [5], use_resource=False)
        y = tf.add(x @ rows @ columns, bias, "y")
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver({"a": rows, "b": columns, "c": bias}, sharded=True)
        save(session, tmp_path / "7", {"f": ({"x": x}, {"y": y})}, saver=saver)
        want = session.run(y, {x: X})
    (tmp_path / "10").mkdir()  # a version that is still being written
    for path in (tmp_path, tmp_path / "7", tmp_path / "7/saved_model.pb"):
        close(runnel.load(path)(x=X)["y"], want)
    close(runnel.load(tmp_path, inputs=["x"], outputs=["y"])(x=X)["y"], want)


def test_reference_variables_last(tmp_path):
    with old_session() as (session, x):
        total = v1.get_variable("total", [5, 4], use_resource=False)
        added = v1.scatter_add(v1.assign(total, total * 0.5), [4, 0, 4], x)
        with tf.control_dependencies([added]):
            y = tf.reduce_sum(total, 0)
        session.run(v1.global_variables_initializer())
        ports = {"add": ({"x": x}, {"y": y}), "get": ({"x": x}, {"y": total + 0})}
        save(session, tmp_path / "m", ports, strip_default_attrs=True)
        model = runnel.load(tmp_path / "m", signature="add")
        for _ in range(2):
            close(model(x=X)["y"], session.run(y, {x: X}))
        close(model.signatures["get"](x=X)["y"], session.run(total))


def test_main_op_computes_a_variable(tmp_path):
    with old_session() as (session, x):
        saved = v1.get_variable("saved", [4])
        local = v1.get_local_variable("local", [4])
        init = tf.group(local.assign(tf.exp(saved)))
        y = x * local
        session.run(saved.initializer)
        session.run(init)
        save(session, tmp_path / "m", {"f": ({"x": x}, {"y": y})}, main_op=init)
        close(runnel.load(tmp_path / "m")(x=X)["y"], session.run(y, {x: X}))


def test_frozen_graph_fills_its_tables():
    with old_session() as (session, _):
        words = v1.placeholder(tf.string, [None], "words")
        table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(["a", "b"], [5, 6]), -1
        )
        tf.identity(table.lookup(words), "y")
        model = runnel.load(session.graph_def.SerializeToString(), outputs=["y"])
    assert model.run({"words:0": ["b", "z"]})["y"].tolist() == [6, -1]


def test_one_signature_fails_alone(tmp_path):
    with old_session() as (session, x):
        other = v1.placeholder(tf.float32, [], "other")
        ports = {"good": ({"x": x}, {"y": -x}), "bad": ({"x": x}, {"y": x + other})}
        save(session, tmp_path / "m", ports)
    close(runnel.load(tmp_path / "m", signature="good")(x=X)["y"], -X)
    with pytest.raises(runnel.Error, match='placeholder "other"'):
        runnel.load(tmp_path / "m", signature="bad")


class Kinds(tf.Module):
    def __init__(self):
        types = [tf.float16, tf.bfloat16, tf.float64, tf.int8, tf.uint16, tf.int64, tf.bool]
        self.numbers = [tf.Variable(tf.cast(np.abs(X) * 9, dtype)) for dtype in types]
        self.words = tf.Variable(["", "é" * 100, "b"])

    @tf.function(input_signature=[])
    def __call__(self):
        values = [*self.numbers, *(tf.constant(v.numpy()) for v in self.held)]
        return {"words": self.words + "", "n": tf.stack([tf.cast(v, tf.float32) for v in values])}


def test_types_in_checkpoints_and_constants(tmp_path):
    module = Kinds()
    module.held = [tf.identity(v) for v in module.numbers]
    tf.saved_model.save(module, tmp_path, signatures=module.__call__)
    got = runnel.load(tmp_path).run({})
    for name, want in module().items():
        np.testing.assert_array_equal(got[name], want.numpy())


@pytest.fixture
def vocabulary(tmp_path):
    """A SavedModel with a table from an asset, and one from its checkpoint."""
    (tmp_path / "words.txt").write_text("a\nb\nc\n")
    module = tf.Module()
    initializer = tf.lookup.TextFileInitializer(
        str(tmp_path / "words.txt"), "string", -2, "int64", -1
    )
    module.fixed = tf.lookup.StaticHashTable(initializer, -1)
    module.learnt = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    module.learnt.insert(["c"], tf.constant([40], tf.int64))
    find = tf.function(lambda w: {"y": module.fixed.lookup(w) + module.learnt.lookup(w)})
    signature = find.get_concrete_function(tf.TensorSpec([None], tf.string))
    tf.saved_model.save(module, tmp_path / "m", signatures=signature)
    return tmp_path / "m"


def test_text_may_spell_out_an_asset(vocabulary):
    """As `text_format` prints the collection in which TensorFlow 1 lists assets."""
    saved = saved_model_pb2.SavedModel.FromString((vocabulary / "saved_model.pb").read_bytes())
    (graph,) = saved.meta_graphs
    for asset in graph.asset_file_def:
        graph.collection_def["saved_model_assets"].any_list.value.add().Pack(asset)
    del graph.asset_file_def[:]
    text = text_format.MessageToString(saved)
    assert "[type.googleapis.com/tensorflow.AssetFileDef]" in text
    (vocabulary / "saved_model.pbtxt").write_text(text)
    (vocabulary / "saved_model.pb").unlink()
    assert runnel.load(vocabulary)(["a", "b", "c"])["y"].tolist() == [0, 1, 42]


def test_assets_stay_in_the_folder(vocabulary):
    asset = vocabulary / "assets/words.txt"
    asset.unlink()
    with pytest.raises(runnel.Error, match="assets/words.txt is missing"):
        runnel.load(vocabulary)
    asset.symlink_to(vocabulary.parent / "words.txt")
    with pytest.raises(runnel.Error, match="leads out of the model's folder"):
        runnel.load(vocabulary)
    asset.unlink()
    saved = saved_model_pb2.SavedModel.FromString((vocabulary / "saved_model.pb").read_bytes())
    saved.meta_graphs[0].asset_file_def[0].filename = "../../words.txt"
    (vocabulary / "saved_model.pb").unlink()
    (vocabulary / "saved_model.pbtxt").write_text(text_format.MessageToString(saved))
    with pytest.raises(runnel.Error, match="leads out of the model's folder"):
        runnel.load(vocabulary)


def test_tables_outlive_their_files(vocabulary):
    model = runnel.load(vocabulary)
    shutil.rmtree(vocabulary)
    assert model(w=["c", "a", "z"])["y"].tolist() == [42, 0, -1]

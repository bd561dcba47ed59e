"""Files that change, are huge or cannot be written, and files that a model may not read."""

import os
import resource
import shutil
import subprocess

import numpy as np
import pytest
import runnel
import tensorflow as tf
from mlir_graph import Function
from tensorflow.lite.tools import flatbuffer_utils
from text_graphs import constant, node

X = np.ones([2, 256], np.float32)
FORMS = ["saved", "m.pb", "m.pbtxt", "m.tflite", "m.mlir"]


def save(folder, number):
    """Weights that all hold the number. The rank of the input is left for the first call."""
    module = tf.Module()
    module.w = [tf.Variable(np.full([256, 256], number + i, np.float32)) for i in range(4)]
    module.f = tf.function(lambda x: {"y": tf.add_n([tf.sin(x) @ w for w in module.w])})
    signatures = {
        "serving_default": module.f.get_concrete_function(tf.TensorSpec([2, 256])),
        "late": module.f.get_concrete_function(tf.TensorSpec(None)),
    }
    tf.saved_model.save(module, folder / "saved", signatures)
    for name in FORMS[1:]:
        runnel.convert(folder / "saved", folder / name, signature="serving_default")
    return folder


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    return [save(tmp_path_factory.mktemp("version"), number) for number in (1, 5)]


@pytest.fixture
def folder(versions, tmp_path):
    return shutil.copytree(versions[0], tmp_path / "models")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("damage", ["overwrite", "cut", "remove"])
def test_a_loaded_model_needs_no_file(versions, folder, form, damage):
    model = runnel.load(folder / form)
    for file in filter(os.path.isfile, list(folder.rglob("*"))):
        if damage == "overwrite":
            with open(file, "r+b") as opened:
                opened.write(b"\x7f" * file.stat().st_size)
        elif damage == "cut":
            os.truncate(file, 10)
        else:
            file.unlink()
    (expected,) = runnel.load(versions[0] / form)(X).values()
    for signature in model.session().signatures.values():
        np.testing.assert_allclose(*signature(X).values(), expected, rtol=1e-6)


OUTPUTS = {
    "o.npz": ["run", "-i", "x.npy"],
    "o.npy": ["run", "-i", "x.npy"],
    "o.json": ["run", "-i", "x.npy"],
    "o.csv": ["run", "-i", "x.npy"],
    "o.tflite": ["convert"],
    "o.pb": ["convert"],
    "o.mlir": ["opt"],
    "o": ["compile", "--name", "net"],
}


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("exists", [False, True])
def test_a_full_disk_leaves_things_as_they_were(cli, versions, tmp_path, name, exists):
    """A limit on the size of files fails a write half way, as a full disk does."""
    np.save(tmp_path / "x.npy", X)
    words = [OUTPUTS[name][0], versions[0] / "m.pb", *OUTPUTS[name][1:], "-o", name]

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    if exists:
        cli(words[0], versions[1] / "m.pb", *words[2:], cwd=tmp_path)
    before = contents()
    for room in (0, 1500):

        def fill(room=room):
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        assert "File too large" in cli(*words, status=1, cwd=tmp_path, preexec_fn=fill).stderr
        assert contents() == before


def test_an_output_keeps_its_link_and_its_mode(cli, tmp_path):
    real, link = tmp_path / ("n" * 250), tmp_path / "link.mlir"
    real.write_text("old")
    real.chmod(0o664)
    link.symlink_to(real)
    for name in (link, real):
        cli("opt", "-", "-o", name, input="", umask=0o077)
        assert real.read_text() == "module {\n}\n" and real.stat().st_mode & 0o777 == 0o664
    assert link.is_symlink()


def test_an_output_may_be_an_open_file(build, tmp_path):
    (tmp_path / "log").write_text("old\n")
    with open(tmp_path / "log", "a") as log:
        words = [build / "runnel", "opt", "-", "-o", "/dev/fd/1"]
        subprocess.run(words, input=b"", stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "old\nmodule {\n}\n"


def test_a_killed_command_leaves_no_part_behind(build, tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_WRONLY | os.O_TMPFILE))
    except OSError:
        pytest.skip("this file system has no files without a name")
    words = [build / "runnel", "opt", "-", "-o", tmp_path / "out.mlir"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, bufsize=0) as child:
        child.stdin.write(b" " * 2**21)  # more than a pipe holds, so the output is open by now
        child.kill()
    assert not list(tmp_path.iterdir())


def test_a_table_cannot_name_a_file(tmp_path):
    (tmp_path / "secret.txt").write_text("secret\n")
    types = 'attr {key: "key_dtype" value {type: 9}} attr {key: "value_dtype" value {type: 7}}'
    columns = 'attr {key: "key_index" value {i: -1}} attr {key: "value_index" value {i: -2}}'
    for name in (tmp_path / "secret.txt", "../secret.txt"):
        nodes = [
            node("table", "HashTableV2", attrs=types),
            constant(f'dtype: DT_STRING string_val: "{name}"', "name"),
            node("fill", "InitializeTableFromTextFileV2", "table", "name", attrs=columns),
            constant("dtype: DT_INT64", "line"),
            node("y", "LookupTableFindV2", "table", "line", "name", "^fill"),
        ]
        (tmp_path / "model").mkdir(exist_ok=True)
        (tmp_path / "model/m.pbtxt").write_text("".join(nodes))
        with pytest.raises(runnel.Error, match="asset"):
            runnel.load(tmp_path / "model/m.pbtxt", outputs=["y"]).run({})


@pytest.mark.slow
def test_a_checkpoint_over_two_gigabytes(tmp_path):
    """One tensor of 2.2 GB, and a matrix that lies beyond it in the file."""
    rows, width = 540_000, 1024
    module = tf.Module()
    module.a = tf.Variable(tf.range(rows, dtype=tf.float32)[:, None] + tf.zeros(width))
    module.b = tf.Variable(tf.random.stateless_uniform([width, 300], [1, 2]))
    module.f = tf.function(lambda i: {"y": tf.gather(module.a, i) @ module.b})
    signature = module.f.get_concrete_function(tf.TensorSpec([3], tf.int32))
    tf.saved_model.save(module, tmp_path / "saved", signature)
    i = np.int32([1, 2**19, rows - 1])
    np.testing.assert_allclose(runnel.load(tmp_path / "saved")(i)["y"], module.f(i)["y"], rtol=1e-5)
    shutil.rmtree(tmp_path)


@pytest.mark.slow
def test_a_tflite_file_over_two_gigabytes(tmp_path):
    """Its table follows the flatbuffer, and is a hole in the file but for the last row."""
    rows, width, start, path = 540_000, 1024, 4096, tmp_path / "m.tflite"
    f = Function()
    rows_of = f.GatherV2(np.eye(2, width, dtype=np.float32), f.input(2, element="i32"), 0)
    (tmp_path / "m.mlir").write_text(f.text(rows_of))
    runnel.convert(tmp_path / "m.mlir", path)
    model = flatbuffer_utils.read_model(str(path))
    (table,) = (t for t in model.subgraphs[0].tensors if t.buffer and list(t.shape) == [2, width])
    table.shape, table.shapeSignature = [rows, width], None
    buffer = model.buffers[table.buffer]
    buffer.data, buffer.offset, buffer.size = None, start, rows * width * 4
    with open(path, "wb") as file:
        file.write(flatbuffer_utils.convert_object_to_bytearray(model))
        file.seek(start + (rows - 1) * width * 4)
        file.write(np.arange(width, dtype=np.float32).tobytes())
    got = runnel.load(path)(np.int32([rows - 1, 5]))["output_0"]
    np.testing.assert_array_equal(got, [np.arange(width), np.zeros(width)])

"""Damaged and mistaken model files fail with a message that names the file and the cause."""

import shutil

import numpy as np
import pytest
import runnel
import tensorflow as tf
from text_graphs import INPUT, constant, function, node

DATA = "variables/variables.data-00000-of-00001"
INDEX = "variables/variables.index"
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    module = tf.Module()
    module.w = tf.Variable(np.arange(8192, dtype=np.float32).reshape(4, -1))
    product = tf.function(lambda x: {"y": x @ module.w})
    folder = tmp_path_factory.mktemp("original")
    signature = product.get_concrete_function(tf.TensorSpec([None, 4]))
    tf.saved_model.save(module, folder, signatures=signature)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def refused(path, cause, **options):
    with pytest.raises(runnel.Error, match=cause) as caught:
        runnel.load(path, **options)
    assert str(path) in str(caught.value)


def flip(data):
    return data[:40] + bytes([data[40] ^ 1]) + data[41:]


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("saved_model.pb", lambda data: data[:-9], "cut off"),
        ("saved_model.pb", lambda data: b"", "empty"),
        ("saved_model.pb", lambda data: LFS, "git lfs pull"),
        ("saved_model.pb", None, "no saved_model.pb"),
        (INDEX, None, "variables.index is missing"),
        (INDEX, lambda data: data[:-1], "variables.index: the file is cut off"),
        (INDEX, flip, "checksum"),
        (INDEX, lambda data: LFS, "git lfs pull"),
        (DATA, None, "00001 is missing"),
        (DATA, lambda data: data[:1000], "00001 is cut off"),
        (DATA, flip, 'checksum of "w/'),
        (DATA, lambda data: LFS, "git lfs pull"),
    ],
)
def test_damaged_saved_model(folder, name, damage, cause):
    if damage:
        (folder / name).write_bytes(damage((folder / name).read_bytes()))
    else:
        (folder / name).unlink()
    refused(folder, cause)


def test_wrong_choices_list_the_right_ones(folder):
    refused(folder, 'no tag set "train,gpu"; the model has "serve"', tags=["train", "gpu"])
    refused(folder, "serving_default", signature="other")
    refused(folder, 'no node "nothing"', outputs=["nothing:0"])
    refused(folder, "has 1 outputs", outputs=["StatefulPartitionedCall:1"])


def test_checkpoints_and_missing_paths(folder):
    for name in ("variables", "variables/variables", INDEX, DATA):
        refused(folder / name, "checkpoint.*tf.saved_model.save")
    refused(folder / "nothing", "no such file")
    refused(folder.parent, 'did you mean "model"')


def test_what_cannot_be_reached_is_not_called_missing(folder):
    shutil.rmtree(folder / "variables")
    (folder / "variables").symlink_to("variables")
    refused(folder, "variables.index: Too many levels")
    refused(folder / "variables", "Too many levels")


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("m.keras", b"PK\3\4" + bytes(40), r"Keras archive.*\.export\("),
        ("m.h5", b"\x89HDF\r\n\x1a\n" + bytes(40), r"HDF5.*\.export\("),
        ("m.tflite", LFS, "git lfs pull"),
        ("m.pb", bytes(range(255, 0, -1)), "corrupt"),
        ("m.pb", b"<!DOCTYPE html>\n<html>", "web page"),
        ("m.tflite", b"\n\n<html lang=en>", "web page"),
    ],
)
def test_other_files(tmp_path, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    refused(tmp_path / name, cause)


GRAPHS = {
    "cut off": 'node {name: "y"',
    "two nodes are named": INPUT,
    'no node "z"': node("y", "Neg", "z"),
    "depends on itself": node("y", "Neg", "z") + node("z", "Neg", "y"),
    "holds 3 bytes": constant('dtype: DT_FLOAT tensor_content: "abc"'),
    "elements": constant("dtype: DT_FLOAT tensor_shape {dim {size: 99999999999}}"),
    'Foo .node "z"., Bar': node("z", "Foo", "x") + node("y", "Bar", "z"),
    '"v" has no value': node("v", "VariableV2", attrs='attr {key: "dtype" value {type: 1}}')
    + node("y", "Add", "x", "v"),
    "ReadFile.*reads files": node("y", "ReadFile", "x"),
    "WriteFile.*writes files": node("w", "WriteFile", "x", "x") + node("y", "Neg", "x", "^w"),
    "PyFunc": node("p", "PyFunc", "x") + node("y", "Neg", "x", "^p"),
    'order of the outputs "p" and "q" of Pair': node("y", "f", "x")
    + function("f", ["Pair", "Sub"]).replace("['n0:b:0']", "['n0:p:0', 'n0:q:0']"),
    "may use a NextIteration": node("n", "NextIteration", "x") + node("y", "Neg", "n"),
    "fetched from inside": node("s", "Switch", "x", "x") + node("y", "Neg", "s:1"),
}


@pytest.mark.parametrize("cause", GRAPHS)
def test_unsound_graphs(tmp_path, cause):
    (tmp_path / "g.pbtxt").write_text(INPUT + GRAPHS[cause])
    refused(tmp_path / "g.pbtxt", cause, outputs=["y"])

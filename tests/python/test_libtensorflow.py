"""One C program, linked to the real TensorFlow, prints the same with our library in its place."""

import os
import pathlib
import re
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from support import SANITIZED, build_on_libtensorflow, run_program, unsanitized
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

REAL = pathlib.Path(tf.__file__).parent


@pytest.fixture(scope="module")
def client(root, tmp_path_factory):
    """Runs a program on the library in a folder, beside a small model in two formats."""
    folder = tmp_path_factory.mktemp("client")
    for name in ("client", "wrapper"):
        build_on_libtensorflow(name, folder / name)

    module = tf.Module()
    module.w = tf.Variable(np.random.default_rng(0).normal(size=(8, 300)).astype(np.float32))
    function = tf.function(lambda x: {"y": tf.nn.softmax(x @ module.w)[:, :5]})
    signature = function.get_concrete_function(tf.TensorSpec([None, 8]))
    tf.saved_model.save(module, folder / "saved", signatures=signature)
    frozen = convert_variables_to_constants_v2(signature).graph.as_graph_def()
    (folder / "frozen.pb").write_bytes(frozen.SerializeToString())
    single = function.get_concrete_function(tf.TensorSpec([1, 8]))
    frozen = convert_variables_to_constants_v2(single).graph.as_graph_def(add_shapes=True)
    (folder / "single.pb").write_bytes(frozen.SerializeToString())
    (folder / "note.txt").write_text("more bytes than a small string can hold")
    pixels = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    (folder / "picture.jpg").write_bytes(tf.io.encode_jpeg(pixels).numpy())

    def run(library, words, program="./client"):
        environment = unsanitized() if library == REAL else dict(os.environ)
        environment["LD_LIBRARY_PATH"] = str(library)
        return run_program(program, *words.split(), cwd=folder, env=environment).stdout

    return run


@pytest.mark.parametrize(
    "words",
    [
        "run saved serving_default_x StatefulPartitionedCall 3 8",
        "run frozen.pb net/x net/Identity 3 8",
        "run single.pb net/x net/Identity 3 8",
        "build",
        "eager",
    ],
)
def test_same_as_the_real_library(client, build, words):
    got, want = client(build, words).split(), client(REAL, words).split()
    assert len(want) > 20
    for ours, theirs in zip(got, want, strict=True):
        assert ours == theirs or float(ours) == pytest.approx(float(theirs), rel=1e-5)


def test_unserved_calls_say_so(client, build):
    assert client(build, "unserved") == "Runnel does not serve TF_AddGradients\n"


@pytest.mark.skipif(SANITIZED, reason="it holds freed memory")
def test_a_run_that_does_not_compile_keeps_no_memory(client, build):
    kept_bytes, message = client(build, "failing").split(" ", 1)
    assert int(kept_bytes) < 100 and 'placeholder "x" is needed' in message


def test_a_wrapper_on_several_threads(client, build):
    got, want = (client(library, "saved picture.jpg", "./wrapper") for library in (build, REAL))
    assert got == want and want.count("[6 5]") == 48


def test_every_declared_call_is_exported(build):
    folder = REAL / "include/tensorflow/c"
    headers = [folder / "c_api.h", folder / "eager/c_api.h", *folder.glob("tf_*.h")]
    declaration = re.compile(r"TF_CAPI_EXPORT[^;(]*?\b(TFE?_\w+)\s*\(")
    declared = {name for header in headers for name in declaration.findall(header.read_text())}
    exported = subprocess.check_output(["nm", "-D", "--defined-only", build / "libtensorflow.so"])
    assert len(declared) > 250 and declared <= set(exported.decode().split())

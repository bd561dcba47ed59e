"""One C program, linked to the real TensorFlow, prints the same with our library in its place."""

import os
import pathlib
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

REAL = pathlib.Path(tf.__file__).parent


@pytest.fixture(scope="module")
def client(root, tmp_path_factory):
    """Runs the program on the library in a folder, beside a small model in two formats."""
    folder = tmp_path_factory.mktemp("client")
    command = ["cc", "-Wall", "-Wextra", "-Werror", root / "tests/libtensorflow/client.c"]
    command += ["-isystem", REAL / "include", f"-L{REAL}", "-o", folder / "client"]
    command += ["-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
    subprocess.run([*command, "-Wl,--allow-shlib-undefined"], check=True)

    module = tf.Module()
    module.w = tf.Variable(np.random.default_rng(0).normal(size=(8, 300)).astype(np.float32))
    function = tf.function(lambda x: {"y": tf.nn.softmax(x @ module.w)[:, :5]})
    signature = function.get_concrete_function(tf.TensorSpec([None, 8]))
    tf.saved_model.save(module, folder / "saved", signatures=signature)
    frozen = convert_variables_to_constants_v2(signature).graph.as_graph_def()
    (folder / "frozen.pb").write_bytes(frozen.SerializeToString())
    (folder / "note.txt").write_text("more bytes than a small string can hold")

    def run(library, words):
        environment = os.environ | {"LD_LIBRARY_PATH": str(library)}
        if library == REAL:
            environment.pop("LD_PRELOAD", None)
        done = subprocess.run(
            ["./client", *words.split()],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(
    "words",
    [
        "run saved serving_default_x StatefulPartitionedCall 3 8",
        "run frozen.pb net/x net/Identity 3 8",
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

"""A pytest plugin that keeps the models that tests load, as seeds in $RUNNEL_SEEDS/<target>."""

import hashlib
import os
import pathlib
import subprocess

import runnel

MAX_BYTES = 24_000
load = runnel.load


def keep(target, data):
    folder = pathlib.Path(os.environ["RUNNEL_SEEDS"], target)
    folder.mkdir(parents=True, exist_ok=True)
    if len(data) <= MAX_BYTES:
        (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


def keep_model(data):
    import tensorflow as tf

    if data[4:8] == b"TFL3":
        keep("tflite", data)
    elif data[:1] == b"\x08":
        keep("saved_model", data)
    elif data.startswith(b"node"):
        keep("text", data)
    elif b"func.func" in data:
        keep("mlir", data)
    elif data[:1] == b"\n":
        keep("graph_def", data)
        keep("graphs", data)
        keep("text", str(tf.compat.v1.GraphDef.FromString(data)).encode())


def keeping_load(model, *arguments, **options):
    loaded = load(model, *arguments, **options)
    if isinstance(model, bytes):
        keep_model(model)
    elif isinstance(model, os.PathLike):
        path = pathlib.Path(model)
        for file in (path, path / "saved_model.pb"):
            if file.is_file():
                keep_model(file.read_bytes())
    return loaded


def keep_checkpoint(tf):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        prefix = os.environ["RUNNEL_SEEDS"] + "/zeros"
        names, slices = ["v", "v", "w", "s"], ["4 6 0,2:-", "4 6 2,2:-", "", ""]
        values = [tf.zeros([2, 6]), tf.zeros([2, 6]), tf.zeros([4, 6], tf.bool), ["", ""]]
        save = tf.raw_ops.SaveV2
        session.run(
            save(prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=values)
        )
    index = pathlib.Path(prefix + ".index").read_bytes()
    empty_block = b"\0\0\0\0\1\0\0\0\0"  # follows the first block and its checksum
    keep("checkpoint", index[: index.index(empty_block) - 4])


def pytest_sessionstart():
    import tensorflow as tf
    from inputs import seeds

    runnel.load = keeping_load
    for file in pathlib.Path(__file__).parents[1].glob("lit/**/*.mlir"):
        for chunk in file.read_bytes().split(b"// -----"):
            keep("mlir", chunk)
    for target, inputs in seeds().items():
        for data in inputs:
            keep(target, data)
    keep_checkpoint(tf)


def pytest_sessionfinish():
    """The same models, and random ones, as core ops."""
    from random_graphs import RandomGraph
    from random_tensors import RandomTensors

    for seed in range(150):
        keep("mlir", RandomGraph(seed).text.encode())
        keep("mlir", RandomTensors(seed).text.encode())
    seeds = pathlib.Path(os.environ["RUNNEL_SEEDS"])
    command = [pathlib.Path(os.environ.get("RUNNEL_BUILD", "build"), "runnel"), "opt", "--passes"]
    for target in ("graphs", "tflite", "mlir"):
        for number, file in enumerate(sorted((seeds / target).iterdir())):
            passes = "canonicalize,simplify,fuse" if number % 2 else "lower"
            done = subprocess.run([*command, passes, file], capture_output=True)
            if done.returncode == 0:
                keep("core", done.stdout)

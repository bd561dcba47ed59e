"""Random graphs: each plan, pass, conversion and compiled form against their plain evaluation.

RUNNEL_SEED sets the first seed, and RUNNEL_GRAPHS multiplies the number of graphs.
"""

import ctypes
import os
import subprocess

import numpy as np
import pytest
import runnel
from random_graphs import LargeGraph, RandomGraph
from random_tensors import RandomTensors
from support import assert_same_bits

PASSES = ["lower", "decompose", "canonicalize", "simplify", "canonicalize,simplify,fuse"]
KINDS = [RandomGraph, RandomTensors]


def seeds(count):
    first = int(os.environ.get("RUNNEL_SEED", "0"))
    return range(first, first + count * int(os.environ.get("RUNNEL_GRAPHS", "1")))


@pytest.fixture(scope="module")
def isas():
    runnable = []
    for isa in ("portable", "portable16", "neon", "avx2", "avx512"):
        try:
            runnel.load(RandomGraph(0).text.encode(), isa=isa)
            runnable.append(isa)
        except runnel.Error as error:
            assert isa in str(error)
    assert "portable" in runnable
    return runnable


def run(source, *inputs, **options):
    """The outputs of consecutive calls."""
    model = runnel.load(source, **options)
    return [y for x in inputs for _, y in sorted(model(x).items())]


def assert_close(actual, expected, what):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), what
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1) * (wanted.dtype.kind == "f")
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * scale, err_msg=what)


def assert_equal(actual, expected, what):
    for got, wanted in zip(actual, expected, strict=True):
        assert_same_bits(got, wanted, what)


def written(graph, folder):
    (folder / "graph.mlir").write_text(graph.text)
    return folder / "graph.mlir"


def check_plans(source, inputs, isas, what, compare=assert_close):
    expected = run(source, *inputs, plain=True)
    for isa in isas:
        alone = run(source, *inputs, isa=isa, threads=1)
        compare(alone, expected, f"{what} on {isa}")
        for threads in (2, 3):
            shared = run(source, *inputs, isa=isa, threads=threads)
            assert_equal(shared, alone, f"{what} on {isa}, {threads} threads")


@pytest.mark.parametrize(
    ("kind", "count"), [(RandomGraph, 80), (RandomTensors, 150), (LargeGraph, 3)]
)
def test_plans(isas, kind, count):
    for seed in seeds(count):
        graph = kind(seed)
        inputs = [graph.draw_input(), graph.draw_input()]
        if seed % 4 == 0 and kind is not RandomTensors:
            inputs[0].flat[seed % inputs[0].size] = np.nan
        check_plans(graph.text.encode(), inputs, isas, f"seed {seed}")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("passes", PASSES)
def test_printed_passes(cli, tmp_path, passes, kind):
    for seed in seeds(15):
        graph, after = kind(seed), tmp_path / "after.mlir"
        path, x = written(graph, tmp_path), graph.draw_input()
        cli("opt", path, "--passes", passes, "-o", after)
        assert_close(run(after, x, plain=True), run(path, x, plain=True), f"seed {seed}")


def run_in_litert(path, x):
    import tensorflow as tf

    # Its XNNPACK delegate gives zeros for some strided convolutions of narrow pictures, and its
    # planner may add in place to a reshaped tensor that is still needed.
    builtins = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = tf.lite.Interpreter(
        str(path), experimental_op_resolver_type=builtins, experimental_preserve_all_tensors=True
    )
    runner = interpreter.get_signature_runner()
    return [y for _, y in sorted(runner(arg0=x).items())]


def converted(graph, x, folder, ending, **options):
    """None where the format has no way to say what the graph does."""
    path = folder / f"converted.{ending}"
    try:
        runnel.convert(written(graph, folder), path, shapes={"arg0": x.shape}, **options)
    except runnel.Error as error:
        assert ending == "tflite" and "LiteRT" in str(error), error
        return None
    return path


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ending", ["tflite", "pb"])
def test_conversions(tmp_path, kind, ending):
    done = 0
    for seed in seeds(60):
        graph = kind(seed)
        x = graph.draw_input()
        if path := converted(graph, x, tmp_path, ending):
            expected = run(graph.text.encode(), x, plain=True)
            assert_close(run(path, x), expected, f"seed {seed}")
            if ending == "tflite":
                assert_close(run_in_litert(path, x), expected, f"seed {seed} in LiteRT")
            done += 1
    assert done > len(seeds(60)) * 0.7


@pytest.mark.parametrize(("kind", "count"), [(RandomGraph, 40), (LargeGraph, 1)])
def test_integer_plans(isas, tmp_path, kind, count):
    for seed in seeds(count):
        graph = kind(seed, for_integers=True)
        x = graph.draw_input()
        path = converted(graph, x, tmp_path, "tflite", quantize="int8", calibrate=x)
        check_plans(path, [x], isas, f"seed {seed}", assert_equal)


def test_compiled(tmp_path):
    """Each graph is a signature, so that the kernels are compiled once."""
    for first in seeds(24)[::24]:
        graphs = [
            KINDS[seed % 2](seed, f"g{seed}", is_fixed=True) for seed in range(first, first + 24)
        ]
        inputs = {graph.f.name: graph.draw_input() for graph in graphs}
        path, folder = tmp_path / "graphs.mlir", tmp_path / str(first)
        path.write_text("".join(graph.text for graph in graphs))
        assert runnel.compile(path, folder, "net") == {}
        command = ["cc", "-O1", "-shared", "-fPIC", "net.c", "-o", "net.so"]
        subprocess.run(command, cwd=folder, check=True)
        net, model = ctypes.CDLL(folder / "net.so"), runnel.load(path)
        room = np.full(net.net_workspace_size() + 64, 0xFF, np.uint8)
        workspace = room[-room.ctypes.data % 64 :]
        net.net_init(workspace.ctypes)
        for name, x in inputs.items():
            expected = [y for _, y in sorted(model.signatures[name](x).items())]
            outputs = [np.ones_like(y) for y in expected]
            assert net[f"net_run_{name}"](*(a.ctypes for a in (workspace, x, *outputs))) == 0
            assert_equal(outputs, expected, name)

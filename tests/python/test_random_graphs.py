"""Optimised plans, and the output of each pass, against the plain evaluation of random graphs."""

import numpy as np
import pytest
import runnel
from random_graphs import RandomGraph

PASSES = ["lower", "decompose", "canonicalize", "simplify", "canonicalize,simplify,fuse"]


def runnable_isas(path):
    for isa in ("portable", "portable16", "neon", "avx2", "avx512"):
        try:
            runnel.load(path, isa=isa)
        except runnel.Error as error:
            assert isa in str(error)
        else:
            yield isa


def run(path, x, **options):
    return list(runnel.load(path, **options).run({"arg0": x}).values())


def assert_close(actual, expected, what):
    for got, wanted in zip(actual, expected, strict=True):
        assert got.shape == wanted.shape, what
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * scale, err_msg=what)


def write_graph(seed, folder):
    graph = RandomGraph(seed)
    path = folder / f"{seed}.mlir"
    path.write_text(graph.text)
    return path, graph.random.normal(size=graph.shape).astype(np.float32)


def check_plans(seeds, folder):
    isas = list(runnable_isas(write_graph(0, folder)[0]))
    for seed in seeds:
        path, x = write_graph(seed, folder)
        if seed % 4 == 0:
            x.flat[seed % x.size] = np.nan
        expected = run(path, x, plain=True)
        for isa in isas:
            alone = run(path, x, isa=isa, threads=1)
            assert_close(alone, expected, f"seed {seed} on {isa}")
            for threads in (2, 3):
                shared = run(path, x, isa=isa, threads=threads)
                for got, wanted in zip(shared, alone, strict=True):
                    np.testing.assert_array_equal(got, wanted, f"seed {seed} on {isa}, {threads}")


def test_plans(tmp_path):
    check_plans(range(120), tmp_path)


@pytest.mark.slow
def test_many_plans(tmp_path):
    check_plans(range(120, 3000), tmp_path)


@pytest.mark.parametrize("passes", PASSES)
def test_printed_passes(cli, tmp_path, passes):
    for seed in range(25):
        path, x = write_graph(seed, tmp_path)
        after = tmp_path / "after.mlir"
        cli("opt", path, "--passes", passes, "-o", after)
        assert_close(run(after, x, plain=True), run(path, x, plain=True), f"seed {seed}")

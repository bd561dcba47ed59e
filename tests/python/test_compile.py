"""`runnel compile`: the printed C must give the library's bits."""

import json
import shutil
import sys

import numpy as np
import pytest
import runnel
import tensorflow as tf
from compiled import CROSS, Program, Toolchain
from support import WARNINGS, run_program, unsanitized

HOSTILE = "y */ #error \\??/"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model with a scan, an open loop, a branch, a check, state and two signatures."""
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0, 3.0, 4.0, 5.0])
    weights = tf.constant(np.random.default_rng(0).normal(0, 0.5, [8, 5]), tf.float32)

    @tf.function(input_signature=[tf.TensorSpec([None, None, 3]), tf.TensorSpec([], tf.int32)])
    def step(x, n):
        tf.debugging.assert_less(n, 9)
        initial = tf.zeros([tf.shape(x)[1], 5])
        y = tf.scan(lambda h, row: tf.tanh(tf.concat([row, h], 1) @ weights), x, initial)
        a, b = y[-1], initial + 1
        while tf.reduce_max(b) < tf.cast(n, tf.float32):
            a, b = b, a * a + b + 1
        for _ in tf.range(n):
            a = a * 0.5 + y[0]
        if n % 2 == 0:
            module.total.assign_add(tf.reduce_sum(a, 0))
        return {HOSTILE: y, "a": a - b, "total": module.total * 1}

    @tf.function(input_signature=[tf.TensorSpec([5])])
    def peek(scale):
        return module.total * scale

    @tf.function(input_signature=[tf.TensorSpec([5])])
    def lengths(scale):
        return tf.strings.length(tf.strings.as_string(scale))

    folder = tmp_path_factory.mktemp("saved")
    tf.saved_model.save(module, folder, {"serving_default": step, "peek": peek, "at": lengths})
    return folder


def calls_for(steps, batch):
    x = np.random.default_rng(1).normal(size=[steps, batch, 3]).astype(np.float32)
    return [{"x": x * n, "n": np.int32(n)} for n in (4, 1, 6)]


def test_loops_branches_state_and_free_sizes(saved, tmp_path):
    left_out = runnel.compile(saved, tmp_path, "net", shapes={"x": [range(1, 7), range(1, 10), 3]})
    assert list(left_out) == ["at"]
    header = (tmp_path / "net.h").read_text()
    assert "float32[n0,n1,5]" in header
    assert "int net_run_peek(" in header
    program = Program(tmp_path, Toolchain("cc"))
    peek = ("peek", {"scale": np.arange(5, dtype=np.float32)})
    calls = [*calls_for(1, 1), peek, *calls_for(6, 9), *calls_for(3, 4), peek]
    program.assert_same_bits(runnel.load(saved), calls)
    assert program.run([calls[0] | {"n": np.int32(9)}, calls_for(7, 4)[0]]) == [4, 100]


def test_shapes_reach_every_signature(tmp_path):
    def taking(name, shape, factor):
        spec = tf.TensorSpec(shape, name=name)
        return tf.function(lambda x: {"y": x * factor}).get_concrete_function(spec)

    signatures = {
        "serving_default": taking("x", [None, 3], 1.5),
        "twice": taking("x", [None, 3], 2.0),
        "own": taking("z", [None], 3.0),
    }
    tf.saved_model.save(tf.Module(), tmp_path / "m", signatures)
    shapes = {"x": [2, 3], "z": [range(1, 5)]}
    assert not runnel.compile(tmp_path / "m", tmp_path, "net", shapes=shapes)
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    calls = [{"x": x}, ("twice", {"x": x}), ("own", {"z": x[1]})]
    Program(tmp_path, Toolchain("cc")).assert_same_bits(runnel.load(tmp_path / "m"), calls)
    with pytest.raises(runnel.Error, match='no input "w"'):
        runnel.compile(tmp_path / "m", tmp_path, "net", shapes=shapes | {"w": [1]})


def test_the_same_model_gives_the_same_bytes(saved, tmp_path, cli):
    for folder in ("a", "b"):
        cli("compile", saved, "-o", tmp_path / folder, "--name", "net", "--shape", "x=2..3,4,3")
    assert (tmp_path / "a/net.c").read_bytes() == (tmp_path / "b/net.c").read_bytes()


@pytest.mark.parametrize("name", ["map", "plan"])
def test_a_name_that_the_kernels_use_too(saved, tmp_path, name):
    runnel.compile(saved, tmp_path, name, "portable", shapes={"x": [2, 2, 3]})
    run_program("cc", "-fsyntax-only", *WARNINGS, tmp_path / f"{name}.c")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 1, "give each free size a number or a range"),
        (["--shape", "x=5..2,1,3"], 2, "takes ranges"),
        (["--shape", "x=1..999,1..999,3"], 1, "narrow them"),
        (["--signature", "at"], 1, "works on strings"),
        (["--name", "no good"], 2, "not a C identifier"),
        (["--target", "sparc"], 2, "unknown target"),
    ],
)
def test_a_refusal_writes_nothing(saved, tmp_path, cli, words, status, message):
    done = cli("compile", saved, "-o", tmp_path / "out", "--name", "net", *words, status=status)
    assert message in done.stderr
    assert not (tmp_path / "out").exists()


def toolchain_for(machine):
    """`make test` installs clang and aarch64's compiler, so only the others may be missing."""
    toolchain = CROSS.get(machine, Toolchain(machine))
    if machine not in ("clang", "aarch64") and not shutil.which(toolchain.compiler):
        pytest.skip(f"there is no {toolchain.compiler}")
    return toolchain


@pytest.mark.slow
@pytest.mark.parametrize("machine", ["clang", *CROSS])
def test_portable_target_elsewhere(saved, tmp_path, machine):
    toolchain = toolchain_for(machine)
    runnel.compile(saved, tmp_path, "net", "portable", shapes={"x": [5, 7, 3]})
    program = Program(tmp_path, toolchain)
    program.assert_same_bits(runnel.load(saved, isa="portable"), calls_for(5, 7))


@pytest.mark.slow
@pytest.mark.parametrize("machine", CROSS)
def test_integer_model_elsewhere(shared, tmp_path, machine):
    toolchain = toolchain_for(machine)
    folder = shared / "cases/tflite/mlperf-kws-int8"
    case = json.loads((folder / "case.json").read_text())
    feeds = {name: np.load(folder / file) for name, file in case["inputs"].items()}
    target = "neon" if machine == "aarch64" else "portable"
    runnel.compile(folder / case["model"], tmp_path, "net", target)
    program = Program(tmp_path, toolchain)
    program.assert_same_bits(runnel.load(folder / case["model"]), [feeds])


@pytest.mark.slow
def test_cortex_m_example(root, build, tmp_path):
    if not (shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")):
        pytest.skip("there is no Cortex-M compiler or emulator")
    settings = [f"RUNNEL={build}/runnel", f"OUT={tmp_path}", f"PYTHON={sys.executable}"]
    printed = run_program("make", "-C", root / "examples/cortex-m", *settings).stderr
    model = runnel.load(tmp_path / "keywords.tflite")
    features = (np.arange(490) * 37 % 101).astype(np.int8).reshape(1, 49, 10, 1)
    (scores,) = model.run(dict.fromkeys(model.inputs, features)).values()
    assert " ".join(f"{score:+04}" for score in scores[0]) in printed


def test_all_kernels_fit_in_one_file(root):
    sources = "".join(f'#include "{path}"\n' for path in sorted(root.glob("src/kernels/**/*.c")))
    flags = ["-DKERNEL_ISA=portable", "-DVEC_BACK=portable", "-DVEC_LANES=4", "-DVEC_REGISTERS=16"]
    flags += [f"-I{root}/src", "-Werror", "-fsyntax-only"]
    run_program("cc", *flags, "-xc", "-", input=sources)


@pytest.mark.parametrize("target", ["avx2", "avx512", "neon"])
def test_any_machine_compiles_for_any_target(saved, tmp_path, target):
    runnel.compile(saved, tmp_path, "net", target, shapes={"x": [5, 7, 3]})
    assert f"#define KERNEL_ISA {target}\n" in (tmp_path / "net.c").read_text()
    machine = "aarch64" if target == "neon" else "x86_64"
    flags = f"--target={machine}-linux-gnu", "-fsyntax-only", *WARNINGS
    run_program("clang", *flags, tmp_path / "net.c", env=unsanitized())

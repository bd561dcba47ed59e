"""Small files that ask for endless memory or time are refused, within caps on both."""

import os
import re
import resource
import signal
import threading
import time

import numpy as np
import pytest
import runnel
from mlir_graph import Function
from text_graphs import INPUT, function, node, tower

GIB = 1 << 30
SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
F = "tensor<f32>"


def caps():
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60) if SANITIZED else (10, 10))
    if not SANITIZED:  # it reserves terabytes
        resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB))


def main(body, attributes="", name="main"):
    return f"func.func @{name}(%x: {F}) -> {F} {attributes} {{ {body} }}"


def huge_workspace():
    f = Function()
    wide = f.BroadcastTo(f.input(), [40_000, 40_000])
    return f.text(f.Sum(f.Softmax(f.Cumsum(wide, 0)), [0, 1]))


def huge_weights():
    matrix = "tensor<40000x40000xf32>"
    return f"""func.func @main(%x: tensor<1x40000xf32>) -> tensor<*xf32> {{
      %w = "tf.Const"() {{value = dense<1.0> : {matrix}}} : () -> {matrix}
      %y = "tf.MatMul"(%x, %w) : (tensor<1x40000xf32>, {matrix}) -> tensor<*xf32>
      return %y : tensor<*xf32> }}"""


def doubled(op):
    """Each op is modest beside its operand, and so tempts the folder."""
    f = Function()
    x, value = f.input(), f.constant([1.0, 2.0])
    for _ in range(40):
        value = op(f, value)
    return f.text(f.Mul(x, value))


def doubled_strings():
    text = "tensor<!tf_type.string>"
    lines = [f'%0 = "tf.Const"() {{value = dense<"ab"> : {text}}} : () -> {text}']
    join = '%{1} = "tf.StringJoin"(%{0}, %{0}) : ({2}, {2}) -> {2}'
    lines += [join.format(i, i + 1, text) for i in range(60)]
    return f"func.func @main() -> {text} {{ {' '.join(lines)} return %60 : {text} }}"


def squared_strings():
    text = "tensor<!tf_type.string>"
    replace = '%{1} = "tf.RegexReplace"(%{0}, %p, %{0}) : ({2}, {2}, {2}) -> {2}'
    return f"""func.func @main() -> {text} {{
      %p = "tf.Const"() {{value = dense<"a"> : {text}}} : () -> {text}
      %0 = "tf.Const"() {{value = dense<"{"a" * 1000}"> : {text}}} : () -> {text}
      {replace.format(0, 1, text)} {replace.format(1, 2, text)} return %2 : {text} }}"""


def doubled_aliases():
    return "#a0 = [1]\n" + "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(60))


def nested_branches(depth):
    body = f'"tf.Yield"(%x) : ({F}) -> ()'
    for level in range(depth):
        other = f'"tf.Yield"(%x) : ({F}) -> ()'
        body = f'%r{level} = "tf.IfRegion"(%x) ({{ {body} }}, {{ {other} }}) : ({F}) -> {F} '
        body += f'"tf.Yield"(%r{level}) : ({F}) -> ()' if level < depth - 1 else ""
    return main(f"{body} return %r{depth - 1} : {F}")


def mlir_tower(height, width):
    def calls(level):
        call = "%{1} = func.call @f{2}(%{0}) : ({3}) -> {3}"
        lines = [call.format(i or "x", i + 1, level, F) for i in range(width)]
        return f"{' '.join(lines)} return %{width} : {F}"

    last = main(f'%y = "tf.Neg"(%x) : ({F}) -> {F} return %y : {F}', name=f"f{height}")
    levels = "".join(main(calls(i + 1), name=f"f{i}") for i in range(height)) + last
    return main(calls(0)) + levels.replace("func.func", "func.func private")


ENDLESS_INITIALISER = f"""module attributes {{tf_saved_model.semantics}} {{
  "tf_saved_model.session_initializer"() {{initializers = [@start]}} : () -> ()
  func.func @start() attributes {{tf_saved_model.exported_names = ["start"]}} {{
    %v = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> tensor<!tf_type.resource<{F}>>
    %0 = "tf.Const"() {{value = dense<1.0> : {F}}} : () -> {F}
    %1 = "tf.WhileRegion"(%0) ({{
      ^test(%a: {F}):
        %t = "tf.IsFinite"(%a) : ({F}) -> tensor<i1>
        "tf.Yield"(%t) : (tensor<i1>) -> () }}, {{
      ^step(%a: {F}):
        %b = "tf.Cos"(%a) : ({F}) -> {F}
        "tf.Yield"(%b) : ({F}) -> () }}) : ({F}) -> {F}
    "tf.AssignVariableOp"(%v, %1) : (tensor<!tf_type.resource<{F}>>, {F}) -> ()
    return
  }}
  func.func @read() -> {F} attributes {{tf_saved_model.exported_names = ["read"]}} {{
    %v = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> tensor<!tf_type.resource<{F}>>
    %0 = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<{F}>>) -> {F}
    return %0 : {F}
  }}
}}"""

REFUSALS = {
    "workspace.mlir": (huge_workspace, "the call needs at least .* past the limit of"),
    "weights.mlir": (huge_weights, "the model needs at least .* past the limit of"),
    "folds.mlir": (lambda: doubled(lambda f, x: f.ConcatV2(x, x, 0)), "elements|the call needs"),
    "replaced.mlir": (squared_strings, "needs at least .* past the limit of"),
    "aliases.mlir": (doubled_aliases, "alias"),
    "axes.mlir": (lambda: doubled(lambda f, x: f.ExpandDims(x, 0)), "limit of 12"),
    "regions.mlir": (lambda: nested_branches(5000), "nest deeper"),
    "attributes.mlir": (lambda: main("", "attributes {a = " + "[" * 10**5), "nest deeper"),
    "types.mlir": (lambda: "func.func @f(%x: " + "tuple<" * 10**5, "nest deeper"),
    "calls.mlir": (lambda: mlir_tower(5000, 1), "nested"),
    "inlined.mlir": (lambda: mlir_tower(40, 2), "once its functions are inlined"),
    "recursive.pbtxt": (lambda: INPUT + node("y", "f", "x") + function("f", ["f"]), "recursive"),
    "calls.pbtxt": (lambda: INPUT + tower(5000, 1), "nested"),
    "inlined.pbtxt": (lambda: INPUT + tower(40, 2), "once its functions are inlined"),
    "messages.pbtxt": (lambda: INPUT + "a {" * 10**5, "messages are nested"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals_by_default(cli, tmp_path, name):
    make, cause = REFUSALS[name]
    (tmp_path / name).write_text(make())
    done = cli("bench", tmp_path / name, "--threads", 1, status=1, preexec_fn=caps)
    assert re.search(cause, done.stderr), done.stderr


@pytest.mark.parametrize("command", [["inspect"], ["opt", "--passes", "lower"]])
def test_looking_inside_has_limits_too(cli, tmp_path, monkeypatch, command):
    (tmp_path / "m.mlir").write_text(doubled_strings())
    monkeypatch.setenv("RUNNEL_MAX_MEMORY", "30M")
    done = cli(*command, tmp_path / "m.mlir", status=1, preexec_fn=caps)
    assert "past the limit of 30.0 MiB" in done.stderr


def test_too_many_nodes(cli, tmp_path):
    nodes = (b"\n\x17\n\x07%07d\x12\x03Neg\x1a\x07%07d" % (i, i + 1) for i in range(2**20 + 2))
    (tmp_path / "m.pb").write_bytes(b"".join(nodes))
    done = cli("bench", tmp_path / "m.pb", "--fetch", "0000000", status=1, preexec_fn=caps)
    assert "1048576" in done.stderr


def test_the_limit_on_memory_is_the_users_to_set(monkeypatch):
    with pytest.raises(runnel.Error, match="the model needs .* limit of 30.0 MiB"):
        runnel.load(doubled_strings().encode(), max_memory=30 << 20)
    f = Function()
    text = f.text(f.Cumsum(f.Fill(f.input(1, element="i32"), 1.0, element="f32"), 0)).encode()
    monkeypatch.setenv("RUNNEL_MAX_MEMORY", "20M")
    model = runnel.load(text)
    for _ in range(3):  # a refusal leaves the session as it was
        with pytest.raises(runnel.Error, match="the call needs .* limit of 20.0 MiB"):
            model(np.int32([6 << 20]))
        assert model(np.int32([1 << 20]))["output_0"][-1] == 1 << 20
    assert runnel.load(text, max_memory=GIB)(np.int32([6 << 20]))["output_0"][-1] == 6 << 20
    monkeypatch.setenv("RUNNEL_MAX_MEMORY", "plenty")
    with pytest.raises(runnel.Error, match="RUNNEL_MAX_MEMORY must be a size"):
        runnel.load(text)


def test_a_load_ends_at_its_timeout(monkeypatch):
    with pytest.raises(runnel.Error, match="longer than its limit of 0.05 s"):
        runnel.load(ENDLESS_INITIALISER.encode(), load_timeout=0.05)
    monkeypatch.setenv("RUNNEL_LOAD_TIMEOUT", "0.001")
    with pytest.raises(runnel.Error, match="longer than its limit of 0.001 s"):
        runnel.load(mlir_tower(15, 2).encode())


@pytest.mark.slow
def test_a_load_ends_by_default():
    with pytest.raises(runnel.Error, match="longer than its limit of 30 s"):
        runnel.load(ENDLESS_INITIALISER.encode())


def test_a_signal_stops_a_load():
    def stop(*_):
        raise InterruptedError

    start = time.thread_time()
    usual = signal.signal(signal.SIGUSR1, stop)
    try:
        with pytest.raises(InterruptedError):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGUSR1)).start()
            runnel.load(ENDLESS_INITIALISER.encode())
    finally:
        signal.signal(signal.SIGUSR1, usual)
    assert time.thread_time() - start < 29, "the load ran to its default limit"


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 2}, {"plain": True}])
def test_a_timeout_stops_a_single_long_op(options):
    f = Function()
    x = f.input(1, 1, 1, 1)
    picture = f.BroadcastTo(x, [1, 2000, 2000, 1])
    text = f.text(f.MaxPool(picture, ksize=[1, 100, 100, 1], strides=[1] * 4, padding="SAME"))
    with pytest.raises(runnel.Error, match="longer than its limit"):
        runnel.load(text.encode(), **options).run(np.float32([[[[1]]]]), timeout=0.2)

"""How time and memory grow with a model: each shape of graph at a usual size, and at ten times it.

    python bench/growth.py [--size N] [--through mlir|tflite|c] [SHAPE]...

A job is a load and one call, after a conversion if --through names one. For `c` it is
`runnel.compile`. A ratio near 10 is linear growth, and one near 100 is quadratic.
"""

import argparse
import contextlib
import multiprocessing
import pathlib
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import runnel

sys.path.append(str(pathlib.Path(__file__).parents[1] / "tests/python"))
from mlir_graph import Function  # noqa: E402
from text_graphs import INPUT, constant, function, node  # noqa: E402

ROW = "tensor<4x8xf32>"
HANDLE = f"tensor<!tf_type.resource<{ROW}>>"
SHAPES: dict[str, Callable[[int], str]] = {}


def shape(make: Callable[[int], str]) -> Callable[[int], str]:
    SHAPES[make.__name__] = make
    return make


def weights(i: int, *sizes: int) -> Any:
    return np.full(sizes, 0.1 + i * 1e-6, np.float32)


def chain(step: Callable[[Any, Any, int], Any], *sizes: int | None) -> Callable[[int], str]:
    def make(n: int) -> str:
        f = Function()
        x, i = f.input(*(sizes or (4, 8))), 0
        while len(f.lines) < n:
            x = step(f, x, i := i + 1)
        return str(f.text(x))

    return make


def fan(branch: Callable[[Any, Any, int], Any], join: Callable[..., Any]) -> Callable[[int], str]:
    def make(n: int) -> str:
        f = Function()
        x = f.input(4, 8)
        parts: list[Any] = []
        while len(f.lines) < n:
            parts.append(branch(f, x, len(parts)))
        return str(f.text(*join(f, parts)))

    return make


def dense(f: Any, x: Any, i: int) -> Any:
    return f.Tanh(f.MatMul(x, weights(i, 8, 8)))


def scaled(f: Any, x: Any, i: int) -> Any:
    return f.Mul(x, float(i))


def convolved(f: Any, x: Any, i: int) -> Any:
    y = f.Conv2D(x, weights(i, 3, 3, 2, 2), strides=[1] * 4, padding="SAME")
    return f.Relu(f.AddV2(x, f.Mul(y, weights(i, 2))))


SHAPES |= {
    "maps": chain(lambda f, x, i: f.Sin(f.AddV2(x, f.Cos(x)))),
    "scales": chain(lambda f, x, i: f.AddV2(f.Mul(x, weights(i, 8)), weights(i, 8))),
    "products": chain(dense),
    "convolutions": chain(convolved, 1, 4, 4, 2),
    "transposes": chain(lambda f, x, i: f.Sin(f.Transpose(x, [1, 0]))),
    "reshapes": chain(lambda f, x, i: f.Softmax(f.Reshape(x, f.Shape(x, element="i32"))), None, 8),
    "free_sizes": chain(lambda f, x, i: f.Slice(f.Pad(x, [[1, 0]]), [1], [-1]), None),
    "rotations": chain(lambda f, x, i: f.Roll(x, 1, 1)),
    "data_sizes": chain(lambda f, x, i: f.Unique(x, results=["f32", "i32"]), None),
    "sum": fan(scaled, lambda f, parts: [f.AddN(*parts)]),
    "concatenation": fan(scaled, lambda f, parts: [f.ConcatV2(*parts, 0)]),
    "siblings": fan(dense, lambda f, parts: [f.Pack(*parts)]),
    "outputs": fan(scaled, lambda f, parts: parts),
}


@shape
def skips(n: int) -> str:
    """Each value lives until its twin on the way back."""
    f = Function()
    down = [f.input(4, 8)]
    for _ in range(n // 3):
        down.append(f.Softmax(down[-1]))
    x = down.pop()
    while down:
        x = f.Softmax(f.AddV2(x, down.pop()))
    return str(f.text(x))


@shape
def inputs(n: int) -> str:
    f = Function()
    return str(f.text(f.AddN(*(f.input(4, 8) for _ in range(n)))))


@shape
def constants(n: int) -> str:
    f = Function()
    x, value = f.input(512), f.constant(weights(0, 512))
    for _ in range(n):
        value = f.Cos(value)
    return str(f.text(f.Mul(x, value)))


def steps(n: int, step: str, start: str = "") -> str:
    """`step` makes %NEXT from %LAST. THIS is its number."""
    lines = (
        step.replace("LAST", f"x{i}").replace("NEXT", f"x{i + 1}").replace("THIS", str(i))
        for i in range(n)
    )
    body = "\n".join([start, *lines, f"return %x{n} : {ROW}"])
    return f"func.func @main(%x0: {ROW}) -> {ROW} {{\n{body}\n}}"


def unary(result: str, op: str, x: str) -> str:
    return f'%{result} = "tf.{op}"(%{x}) : ({ROW}) -> {ROW}\n'


def yielded(x: str) -> str:
    return f'"tf.Yield"(%{x}) : ({ROW}) -> ()'


def is_small(result: str, x: str) -> str:
    return f"""%m{result} = "tf.Max"(%{x}, %axes) : ({ROW}, tensor<2xi32>) -> tensor<f32>
      %{result} = "tf.Less"(%m{result}, %half) : (tensor<f32>, tensor<f32>) -> tensor<i1>\n"""


CONSTANTS = """%axes = "tf.Const"() {value = dense<[0, 1]> : tensor<2xi32>} : () -> tensor<2xi32>
  %half = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>"""


@shape
def branches(n: int) -> str:
    arms = [f"{{ {unary('y', op, 'LAST')} {yielded('y')} }}" for op in ("Cos", "Sin")]
    choice = f'%NEXT = "tf.IfRegion"(%pTHIS) ({", ".join(arms)}) : (tensor<i1>) -> {ROW}'
    return steps(n // 7, is_small("pTHIS", "LAST") + choice, CONSTANTS)


@shape
def loops(n: int) -> str:
    loop = f"""%NEXT = "tf.WhileRegion"(%LAST) (
      {{ ^test(%a: {ROW}): {is_small("p", "a")} "tf.Yield"(%p) : (tensor<i1>) -> () }},
      {{ ^step(%a: {ROW}): {unary("y", "Exp", "a")} {yielded("y")} }}) : ({ROW}) -> {ROW}"""
    return steps(n // 6, loop, CONSTANTS)


@shape
def carried(n: int) -> str:
    """One loop, which passes each value on to the next place."""
    names = [f"%a{i}" for i in range(n // 4)]
    types, arguments = ", ".join([ROW] * len(names)), ", ".join(f"{a}: {ROW}" for a in names)
    loop = f"""%r:{len(names)} = "tf.WhileRegion"({", ".join(["%LAST"] * len(names))}) (
      {{ ^test({arguments}): {is_small("p", "a0")} "tf.Yield"(%p) : (tensor<i1>) -> () }},
      {{ ^step({arguments}): {unary("y", "Exp", "a0")}
         "tf.Yield"({", ".join(["%y", *names[:-1]])}) : ({types}) -> () }}) : ({types}) -> ({types})
      {unary("NEXT", "Neg", f"r#{len(names) - 1}")}"""
    return steps(1, loop, CONSTANTS)


@shape
def variables(n: int) -> str:
    step = f"""%vTHIS = "tf.VarHandleOp"() {{shared_name = "vTHIS"}} : () -> {HANDLE}
      "tf.AssignVariableOp"(%vTHIS, %LAST) : ({HANDLE}, {ROW}) -> ()
      %NEXT = "tf.ReadVariableOp"(%vTHIS) : ({HANDLE}) -> {ROW}"""
    return steps(n // 3, step)


@shape
def signatures(n: int) -> str:
    text = steps(10, unary("NEXT", "Softmax", "LAST"))
    return text + "".join(text.replace("@main", f"@s{i}") for i in range(n // 10))


@shape
def functions(n: int) -> str:
    library = "".join(function(f"f{i}", []) for i in range(n))
    caller = function("f", [f"f{i}" for i in range(n)])
    return "".join([INPUT, node("y", "f", "x"), caller, library])


@shape
def control_edges(n: int) -> str:
    nodes = (node(f"n{i}", "NoOp", f"^n{i - 1}" if i else "^x") for i in range(n))
    return "".join([INPUT, *nodes, node("y", "Neg", "x", *(f"^n{i}" for i in range(n)))])


def old_graph(n: int, step: list[tuple[str, ...]]) -> str:
    """Each step's last node feeds the next step's "last"."""
    parts, last = [INPUT, constant("dtype: DT_FLOAT float_val: 0.5", "half")], "x"
    for i in range(n // len(step)):
        for name, op, *sources in step:
            given = [{"last": last, "half": "half"}.get(x, f"s{i}/{x}") for x in sources]
            frame = f'attr {{key: "frame_name" value {{s: "f{i}"}}}}' * (op == "Enter")
            parts.append(node(f"s{i}/{name}", op, *given, attrs=frame))
        last = f"s{i}/{step[-1][0]}"
    return "\n".join([*parts, node("y", "Neg", last)])


@shape
def switches(n: int) -> str:
    test = [("p", "Less", "last", "half"), ("s", "Switch", "last", "p")]
    return old_graph(n, [*test, ("a", "Cos", "s:0"), ("b", "Sin", "s:1"), ("m", "Merge", "a", "b")])


@shape
def frames(n: int) -> str:
    head = [("in", "Enter", "last"), ("m", "Merge", "in", "next"), ("c", "Cos", "m")]
    test = [("less", "Less", "m", "c"), ("p", "LoopCond", "less"), ("s", "Switch", "m", "p")]
    step = [("e", "Exp", "s:1"), ("next", "NextIteration", "e"), ("out", "Exit", "s")]
    return old_graph(n, head + test + step)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def job(path: pathlib.Path, through: str) -> tuple[float, float]:
    start, before = time.process_time(), peak_megabytes()
    if through == "c":
        runnel.compile(path, path.parent, "net", "portable")
    else:
        if through:
            runnel.convert(path, path := path.with_name(f"converted.{through}"))
        model = runnel.load(path, threads=1)
        sizes = {name: [n or 2 for n in x.shape or ()] for name, x in model.inputs.items()}
        model.run({name: np.zeros(size, np.float32) for name, size in sizes.items()})
    return time.process_time() - start, peak_megabytes() - before


def write(make: str, n: int, folder: pathlib.Path) -> pathlib.Path:
    text = SHAPES[make](n)
    path = folder / ("m.pbtxt" if text.startswith("node") else "m.mlir")
    path.write_text(text)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--size", type=int, default=2000, help="ops; ResNet-50 has about as many")
    parser.add_argument("--through", default="")
    arguments = parser.parse_args()
    print(f"{'shape':14} {'ms':>7} {'10x: ms':>8} {'ratio':>6} {'MB':>6} {'10x: MB':>8}")
    with contextlib.ExitStack() as stack:
        folder = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
        # A process for each task, so that each has its own peak.
        pool = stack.enter_context(multiprocessing.Pool(1, maxtasksperchild=1))
        for name in arguments.shapes:
            try:
                (a, small), (b, large) = (
                    pool.apply(job, (pool.apply(write, (name, n, folder)), arguments.through))
                    for n in (arguments.size, 10 * arguments.size)
                )
            except runnel.Error as error:
                print(f"{name:14} refused: {str(error)[-100:]}", flush=True)
                continue
            figures = f"{a * 1e3:7.0f} {b * 1e3:8.0f} {b / a:6.1f} {small:6.0f} {large:8.0f}"
            print(f"{name:14} {figures}", flush=True)


if __name__ == "__main__":
    main()

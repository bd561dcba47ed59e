"""Measures each pass on graphs of many forms, at one size and at ten times that.

python bench/pass_growth.py build/runnel [--nodes 200000] [--instructions] [FORM...]
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from mlir_text import graph_text

PASSES = "infer-shapes,fuse"
# Costs below these are noise: milliseconds, and millions of instructions.
SMALLEST = {False: 20.0, True: 0.1}

ROWS, INT, BOOL = "tensor<?x8xf32>", "tensor<i32>", "tensor<i1>"
LIST = "tensor<!tf_type.variant<tensor<8xf32>>>"
HANDLE = "tensor<!tf_type.resource<tensor<8xf32>>>"
Value = tuple[str, str]
X, N = ("%x", ROWS), ("%n", INT)


def names(values: list[Value]) -> str:
    return ", ".join(name for name, _ in values)


def types(values: list[Value]) -> str:
    return ", ".join(kind for _, kind in values)


class Writer:
    """Writes the function `main` of X and N, until it has enough nodes."""

    def __init__(self, nodes: int) -> None:
        self.nodes = nodes
        self.lines: list[str] = []
        self.functions: list[str] = []

    def until_full(self, share: float = 1) -> Iterator[int]:
        while (count := len(self.lines) + len(self.functions)) < self.nodes * share:
            yield count

    def op(self, name: str, operands: list[Value], result: str = ROWS, attrs: str = "") -> Value:
        value = f"%v{len(self.lines)}"
        call = f'"tf.{name}"({names(operands)}) {{{attrs}}} : ({types(operands)}) -> ({result})'
        self.lines.append(f"{value} = {call}" if result else call)
        return value, result

    def constant(self, data: object, kind: str = INT) -> Value:
        return self.op("Const", [], kind, f"value = dense<{data}> : {kind}")

    def weights(self, kind: str = "tensor<8x8xf32>") -> Value:
        return self.constant(f"{len(self.lines)}.5", kind)

    def regions(
        self,
        name: str,
        operands: list[Value],
        like: list[Value],
        *bodies: Callable[..., list[Value]],
    ) -> list[Value]:
        value = f"%v{len(self.lines)}"
        self.lines.append(f'{value}:{len(like)} = "tf.{name}"({names(operands)}) ({{')
        for index, body in enumerate(bodies):
            carried = like if name == "WhileRegion" else []
            given = [(f"{value}_{index}_{i}", kind) for i, (_, kind) in enumerate(carried)]
            listed = ", ".join(": ".join(argument) for argument in given)
            self.lines.append("}, {" * (index > 0) + f"^bb0({listed}):")
            self.op("Yield", body(*given), "")
        self.lines.append(f"}}) {{is_stateless = true}} : ({types(operands)}) -> ({types(like)})")
        return [(f"{value}#{i}", kind) for i, (_, kind) in enumerate(like)]

    def loop(self, initial: list[Value], body: Callable[..., list[Value]]) -> list[Value]:
        carried = [self.constant(0), *initial]
        return self.regions(
            "WhileRegion",
            carried,
            carried,
            lambda i, *_: [self.op("Less", [i, N], BOOL)],
            lambda i, *rest: [self.op("AddV2", [i, self.constant(1)], INT), *body(i, *rest)],
        )[1:]

    def text(self, results: list[Value]) -> str:
        head = f"func.func @main(%x: {ROWS}, %n: {INT}) -> ({types(results)}) {{"
        end = f"return {names(results)} : {types(results)}\n}}"
        return "\n".join([head, *self.lines, end, *self.functions])


def elementwise(w: Writer) -> list[Value]:
    y = X
    for _ in w.until_full():
        y = w.op("Mul", [w.op("Sin", [y]), X])
    return [y]


def summed_products(w: Writer) -> list[Value]:
    return [w.op("AddN", [w.op("MatMul", [X, w.weights()]) for _ in w.until_full()])]


def concatenation(w: Writer) -> list[Value]:
    parts = [w.op("Mul", [X, w.weights("tensor<f32>")]) for _ in w.until_full()]
    return [w.op("ConcatV2", [*parts, w.constant(0)])]


def outputs(w: Writer) -> list[Value]:
    return [w.op("Mul", [X, w.weights("tensor<f32>")]) for _ in w.until_full()]


def transposes(w: Writer) -> list[Value]:
    swap, columns = w.constant([1, 0], "tensor<2xi32>"), "tensor<8x?xf32>"
    y = w.op("Transpose", [X, swap], columns)
    for _ in w.until_full():
        y = w.op("Sin", [y], columns)
    return [w.op("Transpose", [y, swap])]


def scales(w: Writer) -> list[Value]:
    y = w.op("MatMul", [X, w.weights()])
    for count in w.until_full():
        y = w.op("Mul", [y, w.constant(1 + (-1) ** (count // 2) / 64, "tensor<8xf32>")])
    return [y]


def calls(w: Writer) -> list[Value]:
    y = X
    for count in w.until_full():
        w.functions += [
            f"func.func private @f{count}(%x: {ROWS}) -> {ROWS} {{",
            f'%y = "tf.Sin"(%x) : ({ROWS}) -> {ROWS}\nreturn %y : {ROWS}\n}}',
        ]
        y = w.op("PartitionedCall", [y], attrs=f"f = @f{count}")
    return [y]


def variables(w: Writer) -> list[Value]:
    y = X
    for count in w.until_full():
        handle = w.op("VarHandleOp", [], HANDLE, f'shared_name = "v{count}"')
        w.op("AssignVariableOp", [handle, w.weights("tensor<8xf32>")], "")
        y = w.op("Mul", [y, w.op("ReadVariableOp", [handle], "tensor<8xf32>")])
    return [y]


def branches(w: Writer) -> list[Value]:
    y = [X]
    for count in w.until_full():
        test = w.op("Less", [N, w.constant(count)], BOOL)
        y = w.regions("IfRegion", [test], y, lambda y=y: [w.op("Sin", y)], lambda y=y: y)
    return y


def loops_over_lists(w: Writer) -> list[Value]:
    y, shape = X, w.constant([8], "tensor<1xi32>")

    def map_rows(source: Value) -> Value:
        def body(i: Value, filled: Value) -> list[Value]:
            row = w.op("TensorListGetItem", [source, i, shape], "tensor<8xf32>")
            return [w.op("TensorListSetItem", [filled, i, w.op("Sin", [row], row[1])], LIST)]

        return w.loop([w.op("TensorListReserve", [shape, N], LIST)], body)[0]

    for _ in w.until_full():
        rows = w.op("TensorListFromTensor", [y, shape], LIST)
        y = w.op("TensorListStack", [map_rows(rows), shape])
    return [y]


def long_loop(w: Writer) -> list[Value]:
    def body(_: Value, y: Value) -> list[Value]:
        for _count in w.until_full():
            y = w.op("AddV2", [w.op("Sin", [y]), w.op("MatMul", [X, w.weights()])])
        return [y]

    return w.loop([X], body)


def wide_loop(w: Writer) -> list[Value]:
    initial = [w.op("Mul", [X, w.weights("tensor<f32>")]) for _ in w.until_full(2 / 3)]
    return [w.op("AddN", w.loop(initial, lambda _, *ys: [w.op("Sin", [y]) for y in ys]))]


def switches(nodes: int) -> str:
    """TensorFlow 1's conditionals, one after another."""
    lines, y = [], "%x"
    for i in range(nodes // 3):
        lines += [
            f"%s{i}:3 = tf_executor.Switch {y}, %p : {ROWS}",
            f'%t{i}:2 = tf_executor.island wraps "tf.Sin"(%s{i}#1) : ({ROWS}) -> {ROWS}',
            f"%m{i}:3 = tf_executor.Merge %s{i}#0, %t{i}#0 : {ROWS}",
        ]
        y = f"%m{i}#0"
    head = f"func.func @main(%x: {ROWS}, %p: {BOOL}) -> {ROWS} {{\n%y = tf_executor.graph {{"
    return "\n".join([head, *lines, f"tf_executor.fetch {y} : {ROWS}\n}}\nreturn %y : {ROWS}\n}}"])


def written(form: Callable[[Writer], list[Value]]) -> Callable[[int], str]:
    def text(nodes: int) -> str:
        writer = Writer(nodes)
        return writer.text(form(writer))

    return text


FORMS: dict[str, Callable[[int], str]] = {"layers": graph_text, "switches": switches} | {
    form.__name__: written(form)
    for form in (
        *(elementwise, summed_products, concatenation, outputs, transposes, scales, calls),
        *(variables, branches, loops_over_lists, long_loop, wide_loop),
    )
}


def costs(runnel: str, text: str, in_instructions: bool) -> dict[str, float]:
    """By pass: milliseconds, or millions of instructions."""
    with tempfile.TemporaryDirectory() as folder:
        counter = ["valgrind", "-q", "--tool=callgrind", "--zero-before=pass_run"]
        counter += ["--dump-after=after_pass", f"--callgrind-out-file={folder}/counts"]
        command = [runnel, "opt", "-", "--passes", PASSES, "--time-passes"]
        log = subprocess.run(
            counter * in_instructions + command,
            input=text.encode(),
            env=os.environ | {"RUNNEL_LOAD_TIMEOUT": "36000"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=True,
        )
        total: dict[str, float] = defaultdict(float)
        for part, (spent, name) in enumerate(
            re.findall(r"([\d.]+) ms +(\w\S+)", log.stderr.decode())
        ):
            if in_instructions:
                counts = Path(folder, f"counts.{part + 1}").read_text()
                spent = int(re.findall(r"(?m)^totals: (\d+)", counts)[0]) / 1e6
            total[name] += float(spent)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runnel")
    parser.add_argument("forms", nargs="*", help=", ".join(FORMS))
    parser.add_argument("--nodes", type=int, default=200_000, help="the larger size")
    parser.add_argument("--instructions", action="store_true", help="counts them with Valgrind")
    options = parser.parse_intermixed_args()
    unit = "M instructions" if options.instructions else "ms"
    for form in options.forms or FORMS:
        small, large = (
            costs(options.runnel, FORMS[form](nodes), options.instructions)
            for nodes in (options.nodes // 10, options.nodes)
        )
        measured = [name for name in large if large[name] >= SMALLEST[options.instructions]]
        measured.sort(key=lambda name: small[name] / large[name])
        worst = ", ".join(f"{n} {large[n] / small[n]:.1f}x to {large[n]:.0f}" for n in measured[:3])
        print(
            f"{form:18}{sum(small.values()):8.0f}{sum(large.values()):8.0f} {unit}; {worst}",
            flush=True,
        )


if __name__ == "__main__":
    main()

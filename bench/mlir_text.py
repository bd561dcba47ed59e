"""Times `runnel opt`: parsing and printing beside TensorFlow.

python bench/mlir_text.py build/runnel [FILE.mlir...]
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from measuring import least_seconds

NODES = 20_000
ROWS = "tensor<?x8xf32>"


def graph_text(nodes: int) -> str:
    """An executor graph of residual dense layers, as TensorFlow prints one."""
    lines: list[str] = []

    def node(name: str, operands: list[tuple[str, str]], result: str, attributes: str = "") -> str:
        names, types = (
            (", ".join(part) for part in zip(*operands, strict=True)) if operands else ("", "")
        )
        number = len(lines)
        lines.append(
            f'%{number}:2 = tf_executor.island wraps "tf.{name}"({names}) '
            f'{{device = ""{attributes}}} : ({types}) -> {result} loc("block/{name}_{number}")'
        )
        return f"%{number}#0"

    def constant(kind: str, data: str) -> tuple[str, str]:
        return node("Const", [], kind, f", value = dense<{data}> : {kind}"), kind

    x = "%x"
    while len(lines) < nodes:
        weights = constant("tensor<8x8xf32>", f"{len(lines)}.5")
        y = node("MatMul", [(x, ROWS), weights], ROWS, ", transpose_a = false")
        bias = constant("tensor<8xf32>", str([len(lines) + n / 4 for n in range(8)]))
        y = node("BiasAdd", [(y, ROWS), bias], ROWS, ', data_format = "NHWC"')
        y = node("Mul", [(y, ROWS), constant("tensor<f32>", "0.75")], ROWS)
        shape = node("Shape", [(y, ROWS)], "tensor<2xi32>"), "tensor<2xi32>"
        y = node("Reshape", [(node("Tanh", [(y, ROWS)], ROWS), ROWS), shape], ROWS)
        x = node("AddV2", [(x, ROWS), (y, ROWS)], ROWS)
    body = "\n".join(lines)
    return (
        f"func.func @main(%x: {ROWS}) -> {ROWS} {{\n%y = tf_executor.graph {{\n{body}\n"
        f"tf_executor.fetch {x} : {ROWS}\n}}\nreturn %y : {ROWS}\n}}\n"
    )


def race(runnel: str, path: Path) -> None:
    import tensorflow as tf

    text = path.read_text()
    ours = least_seconds(
        lambda: subprocess.run([runnel, "opt", path], stdout=subprocess.DEVNULL, check=True)
    )
    theirs = least_seconds(lambda: tf.mlir.experimental.run_pass_pipeline(text, "", True))
    print(f"{path.name}, {len(text) / 1e6:.1f} MB: Runnel {ours:.3f} s, TensorFlow {theirs:.3f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runnel")
    parser.add_argument("files", nargs="*", type=Path, help="more MLIR text to race on")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        generated = Path(folder, f"{NODES}-nodes.mlir")
        generated.write_text(graph_text(NODES))
        for path in [generated, *options.files]:
            race(options.runnel, path)


if __name__ == "__main__":
    main()

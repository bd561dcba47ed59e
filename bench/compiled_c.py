"""Compile case folders to C, build them, and compare their bits and speed with the library's.

    python compiled_c.py [--compiler gcc|clang|aarch64|arm|riscv64|mips] CASE...

Cases with strings are skipped. A cross compiler's program runs under qemu-user, untimed, against
the library's portable kernels. The exit status is 1 if a build fails or a bit differs.
"""

import argparse
import pathlib
import resource
import subprocess
import sys
import tempfile
import time
from typing import Any

import runnel
from case import Feeds, has_strings, read_calls, read_entries
from measuring import processor_seconds

sys.path.append(str(pathlib.Path(__file__).parents[1] / "tests/python"))
from compiled import CROSS, Program, Toolchain

MAX_SIZE = 64  # for a size that the model leaves without a bound
ROUNDS, ROUND_SECONDS = 3, 0.02


def read_case(folder: pathlib.Path) -> tuple[pathlib.Path, dict[str, Any], list[Feeds]]:
    """The model, the options that load it, and its calls."""
    case, calls = read_entries(folder), read_calls(folder, "inputs")
    options = {"shapes": {name: x.shape for name, x in calls[0].items()}}
    if case["signature"]:
        return folder / case["model"], options | {"signature": case["signature"]}, calls
    return (
        folder / case["model"],
        options | {k: list(case[k]) for k in ("inputs", "outputs")},
        calls,
    )


def time_both(program: Any, model: runnel.Model, feeds: Feeds) -> tuple[float, float]:
    """The least CPU time of a call of the program, and of the library with its Python binding."""
    ours = theirs = float("inf")
    for _ in range(ROUNDS):
        repeats = max(3, int(ROUND_SECONDS / max(program.seconds, 1e-6)))
        program.run([feeds], repeats)
        ours = min(ours, program.seconds)
        for _ in range(repeats):
            start = time.thread_time()
            model.run(feeds)
            theirs = min(theirs, time.thread_time() - start)
    return ours, theirs


def check(folder: pathlib.Path, compiler: str, out: pathlib.Path) -> str:
    if has_strings(folder):
        return "has strings"
    path, options, calls = read_case(folder)
    isa = "portable" if compiler in CROSS else None
    try:
        try:
            runnel.compile(path, out, "net", isa or "native", **options)
        except runnel.Error:
            runnel.compile(path, out, "net", isa or "native", max_size=MAX_SIZE, **options)
    except runnel.Error as error:
        return f"refused: {str(error).splitlines()[-1].strip()}"
    start = processor_seconds(resource.RUSAGE_CHILDREN)
    program = Program(out, CROSS.get(compiler, Toolchain(compiler)))
    report = f"same bits, built in {processor_seconds(resource.RUSAGE_CHILDREN) - start:.1f} s"
    model = runnel.load(path, threads=1, isa=isa, **options)
    program.assert_same_bits(model, calls)
    if isa:
        return report
    ours, theirs = time_both(program, model, calls[0])
    return f"{report}, {ours * 1e6:.1f} us against {theirs * 1e6:.1f}: {ours / theirs:.2f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="gcc")
    parser.add_argument("cases", nargs="+", type=pathlib.Path)
    arguments = parser.parse_args()
    status = 0
    for folder in arguments.cases:
        with tempfile.TemporaryDirectory() as out:
            try:
                report = check(folder, arguments.compiler, pathlib.Path(out))
            except (AssertionError, subprocess.CalledProcessError) as error:
                report, status = f"FAILED: {' '.join(str(error).split())[:200]}", 1
        print(f"{folder.parent.name}/{folder.name}: {report}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())

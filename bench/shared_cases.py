"""Copy the float32 models among the conformance cases in ../shared/cases, to be raced.

    python shared_cases.py OUT_DIR [NAME...]

Models with state, strings or quantised arithmetic are left to the other benchmarks.
"""

import pathlib
import shutil
import sys

import numpy as np
from case import has_strings, read_entries

CASES = pathlib.Path(__file__).parents[2] / "shared/cases"


def is_float_model(folder: pathlib.Path) -> bool:
    case = read_entries(folder)
    files = [*case["inputs"].values(), *case["outputs"].values()]
    if case.get("stateful") or has_strings(folder):
        return False
    kinds = {np.load(folder / file).dtype.name for file in files}
    return (
        "float32" in kinds
        and kinds <= {"float32", "int32", "int64"}
        and case.get("quantization", "float32") in ("float32", "float16")
    )


def main() -> None:
    out, *names = sys.argv[1:]
    for group in ("plain", "full", "reports", "tflite"):
        for folder in sorted((CASES / group).iterdir()):
            if (not names or folder.name in names) and is_float_model(folder):
                shutil.copytree(folder, pathlib.Path(out, folder.name), dirs_exist_ok=True)


if __name__ == "__main__":
    main()

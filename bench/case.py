"""A case folder: a model, its inputs, and the outputs that it must give."""

import json
import pathlib
from collections.abc import Iterable
from typing import Any

import numpy as np

TOLERANCE = 2e-4  # of an output's largest magnitude
Feeds = dict[str, Any]


def read_entries(folder: pathlib.Path) -> Any:
    return json.loads((folder / "case.json").read_text())


def has_strings(folder: pathlib.Path) -> bool:
    entries = read_entries(folder)
    record = entries.get("sequence", entries)
    files = [*record["inputs"].values(), *record["outputs"].values()]
    return not all(file.endswith(".npy") for file in files)


def read_calls(folder: pathlib.Path, side: str) -> list[Feeds]:
    """The "inputs" or the "outputs" of each call. Only a case with state has several."""
    entries = read_entries(folder)
    record = entries.get("sequence", entries)
    arrays = {name: np.load(folder / file) for name, file in record[side].items()}
    if "sequence" not in entries:
        return [arrays]
    return [{name: x[i] for name, x in arrays.items()} for i in range(record["steps"])]


def assert_close(got: Any, wanted: Any) -> None:
    limit = TOLERANCE * np.abs(wanted).max() * (wanted.dtype.kind in "fc")
    np.testing.assert_allclose(got, wanted, rtol=0, atol=limit)


class Case:
    def __init__(self, folder: pathlib.Path) -> None:
        entries = read_entries(folder)
        self.folder = folder
        self.model: pathlib.Path = folder / entries["model"]
        self.signature: str | None = entries["signature"]
        self.inputs = {name: np.load(folder / file) for name, file in entries["inputs"].items()}
        self.outputs = {name: np.load(folder / file) for name, file in entries["outputs"].items()}

    def input_for(self, name: str) -> Any:
        """The input that a converter has called `name`."""
        for key, value in self.inputs.items():
            spellings = {key.removesuffix(":0"), f"{self.signature}_{key}"}
            if len(self.inputs) == 1 or name.removesuffix(":0") in spellings:
                return value
        raise KeyError(f"no input for {name}")

    def check(self, results: Iterable[Any]) -> None:
        """Raise unless each output is among the results, which converters rename and reorder."""
        candidates = [np.asarray(result, np.float64) for result in results]
        for name, want in self.outputs.items():
            errors = [np.abs(got - want).max() for got in candidates if got.shape == want.shape]
            if not any(error <= TOLERANCE * np.abs(want).max() for error in errors):
                raise ValueError(f"wrong output {name}: error {min(errors, default=np.inf):.2g}")

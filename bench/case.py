"""A case folder: a model, its inputs, and the outputs that it must give."""

import json
import pathlib
from collections.abc import Iterable
from typing import Any

import numpy as np

TOLERANCE = 2e-4  # of an output's largest magnitude


class Case:
    def __init__(self, folder: pathlib.Path) -> None:
        entries = json.loads((folder / "case.json").read_text())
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

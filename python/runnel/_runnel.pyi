from typing import Any

import numpy.typing as npt

version: str

_Tensor = tuple[str, str, tuple[int, ...] | None, tuple[float, ...], tuple[int, ...], int]

class Error(Exception): ...

def tflite_outline(source: bytes, is_path: bool, /) -> tuple[Any, Any, bool]: ...

class Weights:
    def __init__(
        self,
        source: bytes,
        is_path: bool,
        signature: str | None,
        tags: tuple[str, ...],
        inputs: tuple[str, ...],
        outputs: tuple[str, ...],
        shapes: tuple[tuple[str, tuple[int, ...]], ...],
        threads: int,
        isa: str | None,
        precision: str,
        composites: tuple[str, ...],
        plain: bool,
        custom_ops: tuple[Any, ...],
        max_memory: int,
        load_timeout: float,
        /,
    ) -> None: ...
    def describe(
        self, key: str | None, /
    ) -> tuple[str, tuple[_Tensor, ...], tuple[_Tensor, ...]]: ...
    def features(self, key: str | None, index: int, /) -> tuple[tuple[str, str], ...]: ...
    def example(self, features: tuple[tuple[str, npt.NDArray[Any]], ...], /) -> bytes: ...
    def keys(self) -> tuple[str, ...]: ...
    def labels(self) -> tuple[str, ...]: ...

class State:
    def __init__(self, weights: Weights, /) -> None: ...
    def reset(self) -> None: ...
    def cancel(self) -> None: ...

class Runner:
    def __init__(self, state: State, key: str | None, /) -> None: ...
    def run(
        self, inputs: Any, /, *, timeout: float | None = None
    ) -> dict[str, npt.NDArray[Any]]: ...
    def __call__(self, inputs: Any = ..., /, **named: Any) -> dict[str, npt.NDArray[Any]]: ...

def export_c(
    load_arguments: tuple[Any, ...],
    folder: bytes,
    name: str,
    target: str | None,
    bounds: tuple[tuple[str, int, int, int], ...],
    left_out: list[tuple[str, str]],
    max_size: int,
    /,
) -> None: ...
def convert(
    load_arguments: tuple[Any, ...],
    output: bytes,
    quantize: str | None,
    calibration: tuple[tuple[str, str, Any], ...],
    calls: tuple[list[tuple[str, str, float, float, float]], object],
    /,
) -> tuple[int, int]: ...

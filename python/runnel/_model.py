"""Loading models, and the object that runs them."""

import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from runnel import _runnel
from runnel._arrays import Array, TensorInfo, convert, numpy_dtype
from runnel._custom_ops import CustomOp, custom_op_arguments
from runnel._origin import Origin, origin_of
from runnel._predict import count_rows, is_batches, predict
from runnel._runnel import Error

Path = str | os.PathLike[str]


def _names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _paths(paths: Path | Iterable[Path]) -> tuple[str, ...]:
    listed = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    return tuple(os.fspath(path) for path in listed)


def _quoted(names: Iterable[Any]) -> str:
    return ", ".join(f'"{name}"' for name in names) or "none"


class _Loaded(NamedTuple):
    name: str
    weights: _runnel.Weights
    origin: Origin


class Model(_runnel.Runner):
    """One signature of a loaded model, on one state. Many threads may call it at once."""

    def __init__(self, loaded: "_Loaded", state: _runnel.State, key: str | None) -> None:
        super().__init__(state, key)
        self._loaded, self._state, self._key = loaded, state, key
        self._name, self._weights = loaded.name, loaded.weights

    def __reduce__(self) -> tuple[Any, ...]:
        return _open, (self._loaded.origin, self._key)

    def _tensors(self, side: int) -> dict[str, TensorInfo]:
        infos = {}
        for name, dtype, shape, scales, points, axis in self._weights.describe(self._key)[1:][side]:
            sizes = None if shape is None else tuple(None if n < 0 else n for n in shape)
            infos[name] = TensorInfo(name, numpy_dtype(dtype), sizes, scales, points, axis)
        return infos

    @cached_property
    def inputs(self) -> dict[str, TensorInfo]:
        """The inputs, sorted by name."""
        return self._tensors(0)

    @cached_property
    def outputs(self) -> dict[str, TensorInfo]:
        """The outputs, sorted by name."""
        return self._tensors(1)

    @cached_property
    def signatures(self) -> Mapping[str, "Model"]:
        """Every signature by key, on the same weights and state."""
        return _Signatures(self._loaded, self._state)

    @property
    def labels(self) -> tuple[str, ...]:
        """The class labels that the model file carries; often none."""
        return self._weights.labels()

    def reset(self) -> None:
        """Put variables and tables back as they were after loading."""
        self._state.reset()

    def cancel(self) -> None:
        """Stop the calls that other threads are making on this state."""
        self._state.cancel()

    def session(self) -> "Model":
        """The same weights, with state of its own."""
        return Model(self._loaded, _runnel.State(self._weights), self._key)

    def predict(
        self, x: Any, batch_size: int | None = 32, verbose: bool | int | str = "auto"
    ) -> Any:
        """Run the rows of `x` in batches. One output comes as an array, several as a dict.

        A generator or a tf.data.Dataset brings its own batches, alone or first in a tuple.
        A progress bar shows on a terminal, unless `verbose` says otherwise.
        """
        shows = sys.stderr.isatty() if verbose == "auto" else bool(verbose)
        if batch_size is not None and batch_size < 1:
            raise Error("predict() needs a batch size above 0")
        if is_batches(x):
            pieces = (self._rows(batch[0] if isinstance(batch, tuple) else batch) for batch in x)
            outputs = predict(self.run, self.inputs, pieces, None, None, shows)
        else:
            rows = self._rows(x)
            size, total = batch_size or 32, count_rows(rows)
            outputs = predict(self.run, self.inputs, [rows], size, total, shows)
        return next(iter(outputs.values())) if len(outputs) == 1 else outputs

    def _rows(self, given: Any) -> Mapping[str, Any]:
        """Arrays by name. Those that are arrays already, perhaps mapped files, are not copied."""
        named = self._by_name(given)
        if all(isinstance(rows, np.ndarray) for rows in named.values()):
            return named
        return self._convert(named)

    @cached_property
    def features(self) -> dict[str, dict[str, TensorInfo]]:
        """For each input that takes tf.Examples, the features that the model reads."""
        listed = (self._weights.features(self._key, i) for i in range(len(self.inputs)))
        return {
            name: {key: TensorInfo(key, numpy_dtype(dtype), None) for key, dtype in features}
            for name, features in zip(self.inputs, listed, strict=True)
            if features
        }

    def _example(self, given: Mapping[str, Any], features: dict[str, TensorInfo]) -> bytes:
        if given and features.keys().isdisjoint(given):
            raise Error(f"an example has none of the model's features: {_quoted(features)}")
        present = [info for key, info in features.items() if given.get(key) is not None]
        return self._weights.example(tuple((f.name, convert(given[f.name], f)) for f in present))

    def _with_examples(self, value: Any, info: TensorInfo) -> Any:
        """The value, with each dict of features serialised."""
        rows = value if isinstance(value, (list, tuple)) else [value]
        if (
            not rows
            or not all(isinstance(row, Mapping) for row in rows)
            or info.name not in self.features
        ):
            return value
        examples = [self._example(row, self.features[info.name]) for row in rows]
        return examples[0] if rows is not value and info.shape == () else examples

    def _from_frame(self, frame: Any) -> Any:
        """A data frame's columns, where they name the inputs or the features; else its matrix."""
        missing = [name for name in self.inputs if name not in frame.columns]
        if not missing:
            return {name: frame[name].tolist() for name in self.inputs}
        if len(self.inputs) > 1:
            raise Error(f"the data frame has no column named exactly {_quoted(missing)}")
        if self.features:
            return frame.astype(object).where(frame.notna(), None).to_dict("records")
        return frame

    def _by_name(self, given: Any) -> Mapping[str, Any]:
        order = self._loaded.origin.input_order
        if given is None:
            given = {}
        elif hasattr(given, "columns") and hasattr(given, "notna"):
            given = self._from_frame(given)
        elif isinstance(given, (list, tuple)) and len(given) == len(order) > 1:
            given = dict(zip(order, given, strict=True))
        is_example = isinstance(given, Mapping) and self.inputs.keys().isdisjoint(given)
        if not isinstance(given, Mapping) or (given and is_example and len(self.features) == 1):
            if len(self.inputs) != 1:
                raise Error(f"name the inputs; the model has {_quoted(self.inputs)}")
            return dict.fromkeys(self.inputs, given)
        for name in given.keys() - self.inputs.keys():
            raise Error(f'there is no input "{name}"; the model has {_quoted(self.inputs)}')
        for name, info in self.inputs.items():
            if name not in given:
                raise Error(f'input "{name}" is missing; the model wants {info}')
        return given

    def _convert(self, given: Any) -> dict[str, Array]:
        """Called for inputs that are not yet arrays of just the right names and types."""
        inputs = self.inputs
        try:
            named = self._by_name(given)
            return {
                name: convert(self._with_examples(named[name], info), info)
                for name, info in inputs.items()
            }
        except Error as error:
            raise Error(f"{self._name}: {error}") from None

    def __repr__(self) -> str:
        try:
            inputs, outputs = (
                ", ".join(map(repr, side.values())) for side in (self.inputs, self.outputs)
            )
        except Error:
            return f"<runnel.Model {self._name} with signatures {_quoted(self.signatures)}>"
        return f"<runnel.Model {self._name} ({inputs}) -> ({outputs})>"


class _NoSignature(Error, KeyError):
    __str__ = Error.__str__


class _Signatures(Mapping[str, Model]):
    def __init__(self, loaded: _Loaded, state: _runnel.State) -> None:
        self._parts = loaded, state
        self._models: dict[str, Model | None] = dict.fromkeys(loaded.weights.keys())

    def __getitem__(self, key: str) -> Model:
        model = self._models.get(key)
        if model is None:
            try:
                self._parts[0].weights.describe(key)
            except Error as error:
                raise (error if key in self else _NoSignature(str(error))) from None
            model = self._models[key] = Model(*self._parts, key)
        return model

    def __contains__(self, key: object) -> bool:
        return key in self._models

    def __iter__(self) -> Iterator[str]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        return f"<signatures {_quoted(self)}>"


def load_arguments(
    path: Path | bytes,
    signature: str | None,
    tags: str | Iterable[str] | None,
    inputs: Iterable[str] | None,
    outputs: Iterable[str] | None,
    shapes: Mapping[str, Sequence[int | None]] | None,
    threads: int | None = None,
    isa: str | None = None,
    precision: str = "f32",
    composites: Path | Iterable[Path] = (),
    plain: bool = False,
    custom_ops: Mapping[str, Callable[..., Any] | CustomOp] | None = None,
    max_memory: int | None = None,
    load_timeout: float | None = None,
) -> tuple[Any, ...]:
    """The options of load(), as the extension reads them."""
    in_memory = isinstance(path, (bytes, bytearray, memoryview))
    source = bytes(path) if isinstance(path, (bytes, bytearray, memoryview)) else os.fsencode(path)
    sizes = tuple(
        (name, tuple(-1 if size is None else operator.index(size) for size in shape))
        for name, shape in (shapes or {}).items()
    )
    return (
        source,
        not in_memory,
        signature,
        _names(tags.split(",") if isinstance(tags, str) else tags),
        _names(inputs),
        _names(outputs),
        sizes,
        threads or 0,
        isa,
        precision,
        _paths(composites),
        plain,
        custom_op_arguments(custom_ops or {}),
        max_memory or 0,
        load_timeout or 0.0,
    )


def load(
    path: Path | bytes | Any,
    signature: str | None = None,
    tags: str | Iterable[str] | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    threads: int | None = None,
    isa: str | None = None,
    precision: str = "f32",
    composites: Path | Iterable[Path] = (),
    *,
    plain: bool = False,
    custom_ops: Mapping[str, Callable[..., Any] | CustomOp] | None = None,
    max_memory: int | None = None,
    load_timeout: float | None = None,
) -> Model:
    """Load a SavedModel, GraphDef, .tflite or .mlir file; `bytes` is such a file in memory.

    Where TensorFlow is installed, a live Keras model or tf.function loads too.
    `inputs` and `outputs` name tensors, inner ones too, in place of a signature. `shapes` fixes
    free sizes, or resizes a .tflite input. `plain` skips optimisation and tuned kernels.
    `composites` and `custom_ops` define ops, by files and by functions. `max_memory`, in bytes,
    and `load_timeout`, in seconds, replace the default limits.
    """
    options = {
        "signature": signature,
        "tags": tags if isinstance(tags, str) else _names(tags),
        "inputs": _names(inputs),
        "outputs": _names(outputs),
        "shapes": shapes,
        "threads": threads,
        "isa": isa,
        "precision": precision,
        "composites": _paths(composites),
        "plain": plain,
        "custom_ops": custom_ops,
        "max_memory": max_memory,
        "load_timeout": load_timeout,
    }
    return _open(origin_of(path, options), None)


def _open(origin: Origin, key: str | None) -> Model:
    arguments = load_arguments(origin.source, **origin.options)
    weights = _runnel.Weights(*arguments)
    source, is_path = arguments[:2]
    name = origin.name or (os.fsdecode(source) if is_path else "the model in memory")
    return Model(_Loaded(name, weights, origin), _runnel.State(weights), key)

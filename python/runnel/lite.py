"""LiteRT's Python interface, so that a script for LiteRT changes only its import."""

import enum
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

import numpy as np

from runnel import _runnel
from runnel._arrays import Array, TensorInfo, convert, numpy_dtype
from runnel._model import Model, Path, load
from runnel._runnel import Error

__all__ = ["Interpreter", "InterpreterError", "OpResolverType", "SignatureRunner", "load_delegate"]

Shape = tuple[int, ...]


class InterpreterError(Error, ValueError, RuntimeError):
    """Any fault. It is also each of the two types that LiteRT raises."""


class OpResolverType(enum.Enum):
    """Accepted and ignored: answers are always those of the reference kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: Mapping[str, Any] | None = None) -> NoReturn:
    raise InterpreterError(f"cannot load {library}: Runnel runs on the CPU, without delegates")


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise InterpreterError(str(error)) from None


class _Tensor(NamedTuple):
    name: str
    type_name: str
    shape: Shape
    signature: Shape
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int

    def info(self) -> TensorInfo:
        dtype = numpy_dtype(self.type_name)
        return TensorInfo(self.name, dtype, self.shape, self.scales, self.zero_points, self.axis)

    def details(self, index: int, shape: Shape) -> dict[str, Any]:
        is_string = self.type_name == "string"
        is_affine = len(self.scales) == 1
        return {
            "name": self.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(
                self.signature if -1 in self.signature else shape, np.int32
            ),
            "dtype": np.bytes_ if is_string else numpy_dtype(self.type_name).type,
            "quantization": (self.scales[0], self.zero_points[0]) if is_affine else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(self.scales, np.float32),
                "zero_points": np.array(self.zero_points, np.int32),
                "quantized_dimension": self.axis,
            },
            "sparsity_parameters": {},
        }

    def zeros(self, shape: Shape) -> Array:
        dtype = numpy_dtype(self.type_name)
        return np.full(shape, b"", object) if dtype.kind == "O" else np.zeros(shape, dtype)


class _Signature(NamedTuple):
    graph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def _by_index(indices: Sequence[int]) -> dict[str, int]:
    return {f"#{index}": index for index in indices}


def _fits(shape: Shape, wanted: tuple[int | None, ...] | None) -> bool:
    return wanted is None or (
        len(shape) == len(wanted)
        and all(size in (None, given) for given, size in zip(shape, wanted, strict=True))
    )


def _as_litert(array: Array) -> Array:
    """LiteRT returns strings as NumPy's own, of fixed width."""
    return array.astype(np.bytes_) if array.dtype.kind == "O" else array


class Interpreter:
    """Runs a .tflite file. One thread may use it at a time."""

    def __init__(
        self,
        model_path: Path | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: Any = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
    ) -> None:
        if experimental_delegates:
            raise InterpreterError("Runnel runs on the CPU, without delegates")
        if num_threads is not None and num_threads < 1 and num_threads != -1:
            raise InterpreterError("num_threads must be at least 1")
        self._source: Path | bytes
        if model_path and not model_content:
            self._source = os.path.abspath(os.fsdecode(model_path))
        elif model_content and not model_path:
            self._source = bytes(model_content)
        else:
            raise InterpreterError("give either model_path or model_content")
        self._threads = None if num_threads == -1 else num_threads
        with _faults():
            outline = _runnel.tflite_outline(os.fsencode(self._source), bool(model_path))
        graphs, signatures, self._has_state = outline
        self._graphs = [[_Tensor(*tensor) for tensor in graph[0]] for graph in graphs]
        self._inputs, self._outputs = graphs[0][1:]
        self._signatures = {
            key: _Signature(graph, dict(inputs), dict(outputs))
            for key, graph, inputs, outputs in signatures
        }
        # invoke() goes through a signature where it can, to share state with the others.
        self._key: str | None = None
        self._main = _Signature(0, _by_index(self._inputs), _by_index(self._outputs))
        for key, signature in self._signatures.items():
            sides = set(signature.inputs.values()), set(signature.outputs.values())
            if signature.graph == 0 and sides == (set(self._inputs), set(self._outputs)):
                self._key, self._main = key, signature
        self._input_names = {index: name for name, index in self._main.inputs.items()}
        self._output_names = {index: name for name, index in self._main.outputs.items()}
        self._resized: dict[str, Shape] = {}
        self._feeds: dict[str, Array] = {}
        self._results: dict[str, Array] = {}
        self._model: Model | None = None  # of the main subgraph, once tensors are allocated
        self._signed: Model | None = None  # with every signature

    def _tensor(self, index: int, graph: int = 0) -> _Tensor:
        if not 0 <= graph < len(self._graphs) or not 0 <= index < len(self._graphs[graph]):
            raise InterpreterError(f"there is no tensor {index} in subgraph {graph}")
        return self._graphs[graph][index]

    def _allocated(self) -> Model:
        if self._model is None:
            raise InterpreterError("call allocate_tensors() first")
        return self._model

    def _load(self, **options: Any) -> Model:
        with _faults():
            return load(self._source, threads=self._threads, **options)

    def _shape(self, index: int) -> Shape:
        if index in self._input_names:
            return self._resized.get(self._input_names[index], self._tensor(index).shape)
        name = self._output_names.get(index)
        if name is not None and name in self._results:
            return tuple(self._results[name].shape)
        if name is not None and self._model is not None and self._resized:
            shape = self._model.outputs[name].shape
            if shape is not None and None not in shape:
                return tuple(size or 0 for size in shape)
        return self._tensor(index).shape

    def allocate_tensors(self) -> None:
        """Compile the model for the present shapes of its inputs."""
        if self._model is not None:
            return
        main = self._main
        shapes = {name: self._shape(index) for name, index in main.inputs.items()}
        fixed = shapes if self._resized else None
        if self._key is None:
            self._model = self._load(inputs=main.inputs, outputs=main.outputs, shapes=fixed)
        else:
            if self._signed is None or fixed:
                self._signed = self._load(signature=self._key, shapes=fixed)
            self._model = self._signed.signatures[self._key]
        for name, shape in shapes.items():
            if name not in self._feeds or self._feeds[name].shape != shape:
                self._feeds[name] = self._tensor(main.inputs[name]).zeros(shape)

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        """Give an input another shape. With `strict`, only its free sizes may change."""
        tensor = self._tensor(input_index)
        shape = tuple(map(operator.index, tensor_size))
        if input_index not in self._input_names:
            raise InterpreterError(f'tensor "{tensor.name}" is not an input')
        free = tuple(None if size < 0 else size for size in tensor.signature)
        if min(shape, default=0) < 0 or (strict and not _fits(shape, free)):
            raise InterpreterError(
                f'input "{tensor.name}" of shape {list(tensor.signature)} cannot be {list(shape)}'
            )
        if shape != self._shape(input_index):
            self._resized[self._input_names[input_index]] = shape
            self._model, self._results = None, {}

    def get_input_details(self) -> list[dict[str, Any]]:
        return [self._tensor(index).details(index, self._shape(index)) for index in self._inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [self._tensor(index).details(index, self._shape(index)) for index in self._outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        self._tensor(0, subgraph_index)
        return [
            tensor.details(index, tensor.shape if subgraph_index else self._shape(index))
            for index, tensor in enumerate(self._graphs[subgraph_index])
        ]

    def num_subgraphs(self) -> int:
        return len(self._graphs)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copy a value into an input. It must have the input's shape and kind of type."""
        self._allocated()
        name = self._input_names.get(tensor_index)
        if name is None:
            raise InterpreterError(f'tensor "{self._tensor(tensor_index).name}" is not an input')
        feed = self._feeds[name]
        if type(value) is not np.ndarray or value.dtype != feed.dtype or feed.dtype.hasobject:
            with _faults():
                value = convert(value, self._tensor(tensor_index).info())
        if value.shape != feed.shape:
            raise InterpreterError(
                f'input "{self._tensor(tensor_index).name}" has shape {list(feed.shape)}, but was '
                f"given {list(value.shape)}; resize_tensor_input() changes it"
            )
        feed[...] = value

    def invoke(self) -> None:
        try:
            self._results = self._allocated().run(self._feeds)
        except Error as error:
            raise InterpreterError(str(error)) from None

    def _view(self, index: int) -> Array:
        self._allocated()
        if index in self._input_names:
            return self._feeds[self._input_names[index]]
        if index in self._output_names:
            if not self._results:
                return self._tensor(index).zeros(self._shape(index))
            return self._results[self._output_names[index]]
        # Optimisation keeps no inner tensors, so this one is computed afresh.
        name = self._tensor(index).name
        if self._has_state:
            raise InterpreterError(f'inner tensor "{name}" of a model with state cannot be read')
        feeds = {f"#{self._main.inputs[name]}": feed for name, feed in self._feeds.items()}
        shapes = {name: feed.shape for name, feed in feeds.items()}
        with _faults():
            inner = self._load(inputs=feeds, outputs=[f"#{index}"], shapes=shapes)
            return inner.run(feeds)[f"#{index}"]

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of a tensor of the main subgraph."""
        if subgraph_index != 0:
            raise InterpreterError("only the tensors of subgraph 0 can be read")
        return _as_litert(self._view(tensor_index).copy())

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that returns the tensor itself: writing to an input's array sets it."""
        self._tensor(tensor_index)
        return lambda: self._view(tensor_index)

    def reset_all_variables(self) -> None:
        for model in (self._model, self._signed):
            if model is not None:
                model.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": sorted(signature.inputs), "outputs": sorted(signature.outputs)}
            for key, signature in sorted(self._signatures.items())
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        if signature_key is None and len(self._signatures) == 1:
            (signature_key,) = self._signatures
        if signature_key is None or signature_key not in self._signatures:
            raise InterpreterError(f"name one of the signatures {sorted(self._signatures)}")
        return SignatureRunner(self, signature_key)

    def _run_signature(self, key: str, given: dict[str, Any]) -> dict[str, Array]:
        if self._signed is None:
            self._signed = self._load(signature=key)
        model = self._signed.signatures[key]
        shapes = {name: np.shape(given[name]) for name in model.inputs if name in given}
        if not all(_fits(shape, model.inputs[name].shape) for name, shape in shapes.items()):
            model = self._signed = self._load(signature=key, shapes=shapes)
        return model.run(given)


class SignatureRunner:
    """Calls one signature, resizing its inputs to suit the arguments."""

    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        self._interpreter, self._key = interpreter, signature_key
        self._signature = interpreter._signatures[signature_key]

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        try:
            results = self._interpreter._run_signature(self._key, inputs)
        except Error as error:
            raise InterpreterError(str(error)) from None
        return {name: _as_litert(result) for name, result in results.items()}

    def _details(self, ports: dict[str, int]) -> dict[str, dict[str, Any]]:
        tensors = self._interpreter._graphs[self._signature.graph]
        return {name: tensors[i].details(i, tensors[i].shape) for name, i in ports.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return self._details(self._signature.inputs)

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return self._details(self._signature.outputs)

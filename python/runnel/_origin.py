"""Where a model came from: a file, bytes, or a live TensorFlow object; and pickling that."""

import os
import pathlib
import tempfile
import time
from dataclasses import dataclass, field
from typing import Any

from runnel._runnel import Error


@dataclass
class Origin:
    """What load() was given. A pickle holds the model's files, so it works on any machine."""

    source: Any
    options: dict[str, Any]
    # Keeps the files of a live or unpickled model for as long as the model lives.
    folder: "tempfile.TemporaryDirectory[str] | None" = None
    loaded_ns: int = field(default_factory=time.time_ns)
    working_folder: str = field(default_factory=os.getcwd)

    def __reduce__(self) -> tuple[Any, ...]:
        if not isinstance(self.source, (str, os.PathLike)):
            return Origin, (bytes(self.source), self.options)
        path = pathlib.Path(self.working_folder, self.source)
        path = path.parent if path.name in ("saved_model.pb", "saved_model.pbtxt") else path
        files = [file for file in path.rglob("*") if file.is_file()] if path.is_dir() else [path]
        if not path.exists() or any(file.stat().st_ctime_ns > self.loaded_ns for file in files):
            raise Error(f"{path} has changed since it was loaded, so the model cannot be pickled")
        contents = {str(file.relative_to(path.parent)): file.read_bytes() for file in files}
        return _unpack, (path.name, contents, self.options)


def _unpack(name: str, contents: dict[str, bytes], options: dict[str, Any]) -> Origin:
    folder = tempfile.TemporaryDirectory(prefix="runnel-")
    for relative, data in contents.items():
        file = pathlib.Path(folder.name, relative)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    return Origin(os.path.join(folder.name, name), options, folder)


def _keras_function(model: Any, tf: Any) -> Any:
    try:
        inputs = model.inputs
    except (AttributeError, ValueError):
        inputs = None
    if not inputs:
        raise Error("the Keras model has no inputs yet: load a tf.function with an input_signature")
    specs = [tf.TensorSpec(x.shape, x.dtype, x.name.split(":")[0]) for x in inputs]
    structure = (
        model.input
        if len(inputs) > 1 or isinstance(getattr(model, "input", None), dict)
        else specs[0]
    )

    def call(*values: Any) -> Any:
        return model(tf.nest.pack_sequence_as(structure, values), training=False)

    return tf.function(call, input_signature=specs)


def _export(live: Any, path: str) -> None:
    import tensorflow as tf

    function = _keras_function(live, tf) if hasattr(live, "layers") else live
    if hasattr(function, "get_concrete_function"):
        try:
            function = function.get_concrete_function()
        except TypeError:
            raise Error("the tf.function needs an input_signature") from None
    module = tf.Module()
    module.live, module.used = live, list(function.variables)
    tf.saved_model.save(module, path, function)


def origin_of(source: Any, options: dict[str, Any]) -> Origin:
    """Saves a Keras model or tf.function, which needs TensorFlow; anything else is as it is."""
    if isinstance(source, (str, os.PathLike, bytes, bytearray, memoryview)):
        return Origin(source, options)
    if not any(hasattr(source, name) for name in ("layers", "get_concrete_function", "graph")):
        kind = type(source).__name__
        raise TypeError(f"load() takes a path, bytes, a Keras model or a tf.function, not {kind}")
    folder = tempfile.TemporaryDirectory(prefix="runnel-")
    path = os.path.join(folder.name, "model")
    _export(source, path)
    return Origin(path, options, folder)

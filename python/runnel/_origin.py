"""Where a model came from: a file, bytes, or a live TensorFlow object; and pickling that."""

import os
import pathlib
import shutil
import tempfile
import time
import weakref
from dataclasses import dataclass, field
from typing import Any

from runnel._live import export, is_live
from runnel._runnel import Error


class Folder:
    """A temporary folder that only the process that made it removes, and never a forked child."""

    def __init__(self) -> None:
        self.name = tempfile.mkdtemp(prefix="runnel-")
        weakref.finalize(self, self._remove, self.name, os.getpid())

    @staticmethod
    def _remove(name: str, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(name, ignore_errors=True)


@dataclass
class Origin:
    """What load() was given. A pickle holds the model's files, so it works on any machine."""

    source: Any
    options: dict[str, Any]
    # Keeps the files of a live or unpickled model for as long as the model lives.
    folder: Folder | None = None
    name: str | None = None  # for messages, in place of that folder's
    input_order: tuple[str, ...] = ()  # where the inputs may come as a list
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
        name = self.name or os.fspath(self.source)
        return _unpack, (path.name, contents, self.options, name, self.input_order)


def _unpack(
    entry: str,
    contents: dict[str, bytes],
    options: dict[str, Any],
    name: str | None = None,
    input_order: tuple[str, ...] = (),
) -> Origin:
    folder = Folder()
    for relative, data in contents.items():
        file = pathlib.Path(folder.name, relative)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    return Origin(os.path.join(folder.name, entry), options, folder, name, input_order)


def origin_of(source: Any, options: dict[str, Any]) -> Origin:
    """Saves a Keras model or tf.function, which needs TensorFlow; anything else is as it is."""
    if isinstance(source, (str, os.PathLike, bytes, bytearray, memoryview)):
        return Origin(source, options)
    if not is_live(source):
        kind = type(source).__name__
        raise TypeError(f"load() takes a path, bytes, a Keras model or a tf.function, not {kind}")
    folder = Folder()
    path = os.path.join(folder.name, "model")
    order = export(source, path)
    name = source.name if hasattr(source, "layers") else getattr(source, "__name__", "model")
    return Origin(path, options, folder, name, order)

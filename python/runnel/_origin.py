"""Where a model came from: a file, bytes, or a live TensorFlow object; and pickling that."""

import os
import pathlib
import shutil
import tempfile
import time
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from runnel._live import export, is_live
from runnel._runnel import Error

SAVED_MODEL_FILES = "saved_model.pb", "saved_model.pbtxt"


class Folder:
    """A temporary folder that only the process that made it removes, and never a forked child."""

    def __init__(self) -> None:
        self.name = tempfile.mkdtemp(prefix="runnel-")
        weakref.finalize(self, self._remove, self.name, os.getpid())

    @staticmethod
    def _remove(name: str, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(name, ignore_errors=True)


class Place:
    """A file or folder, as it is when a load begins."""

    def __init__(self, given: str | os.PathLike[str]) -> None:
        path = pathlib.Path(given).absolute()
        self._path = path.parent if path.name in SAVED_MODEL_FILES else path
        self._identity, self._since_ns = self._identify(), time.time_ns()

    def _identify(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except OSError:  # the load says why
            return None
        return status.st_dev, status.st_ino

    def _check(self, is_unchanged: bool) -> None:
        if not is_unchanged:
            raise Error(
                f"{self._path} has changed since it was loaded, so the model cannot be pickled"
            )

    def _read(self, path: pathlib.Path, name: str, contents: dict[str, bytes]) -> None:
        if path.is_file():
            contents[name] = path.read_bytes()
        elif path.is_dir():
            for entry in path.iterdir():
                self._read(entry, f"{name}/{entry.name}", contents)
        else:
            return
        self._check(path.stat().st_ctime_ns <= self._since_ns)

    def pack(self, stem: str, contents: dict[str, bytes]) -> str:
        """Adds the files, which must not have changed, under a name that it returns."""
        self._check(self._identify() == self._identity)
        name = stem + self._path.suffix
        self._read(self._path, name, contents)
        return name


@dataclass
class Origin:
    """What load() was given. A pickle holds the model's files, so it works on any machine."""

    source: Any
    options: dict[str, Any]
    # Keeps the files of a live or unpickled model for as long as the model lives.
    folder: Folder | None = None
    name: str | None = None  # for messages, in place of that folder's
    input_order: tuple[str, ...] = ()  # where the inputs may come as a list

    def __post_init__(self) -> None:
        self._place = Place(self.source) if isinstance(self.source, (str, os.PathLike)) else None
        self._composites = [Place(path) for path in self.options["composites"]]

    def __reduce__(self) -> tuple[Any, ...]:
        contents: dict[str, bytes] = {}
        source = self._place.pack("model", contents) if self._place else bytes(self.source)
        composites = [place.pack(f"op{i}", contents) for i, place in enumerate(self._composites)]
        name = self.name or (os.fspath(self.source) if self._place else None)
        return _unpack, (source, contents, self.options, name, self.input_order, composites)


def _unpack(
    source: str | bytes,
    contents: dict[str, bytes],
    options: dict[str, Any],
    name: str | None = None,
    input_order: tuple[str, ...] = (),
    composites: Sequence[str] = (),
) -> Origin:
    if not contents:
        return Origin(source, options)
    folder = Folder()
    for relative, data in contents.items():
        file = pathlib.Path(folder.name, relative)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    if isinstance(source, str):
        source = os.path.join(folder.name, source)
    if composites:
        options = options | {"composites": [os.path.join(folder.name, x) for x in composites]}
    return Origin(source, options, folder, name, input_order)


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

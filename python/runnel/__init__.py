"""Run TensorFlow models without TensorFlow."""

from runnel import _linking  # noqa: F401
from runnel._arrays import TensorInfo
from runnel._compile import compile
from runnel._convert import Conversion, convert
from runnel._custom_ops import CustomOp, write_composite
from runnel._model import Model, load
from runnel._runnel import Error
from runnel._runnel import version as __version__

__all__ = [
    "Conversion",
    "CustomOp",
    "Error",
    "Model",
    "TensorInfo",
    "__version__",
    "compile",
    "convert",
    "load",
    "write_composite",
]

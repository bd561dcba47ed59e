"""Imports the extension so that it finds its own libraries first.

TensorFlow puts its copy of RE2 among the process's global symbols. Loaded after it in the usual
way, the extension would call parts of two versions of RE2, and crash.
"""

import ctypes
import importlib
import os
import sys

RE2_DESTRUCTOR = "_ZN3re23RE2D1Ev"


def _import_extension() -> None:
    flags = sys.getdlopenflags()
    process = ctypes.CDLL(None)
    # AddressSanitizer refuses RTLD_DEEPBIND: under it, import runnel before TensorFlow.
    if hasattr(process, RE2_DESTRUCTOR) and not hasattr(process, "__asan_init"):
        sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
    try:
        importlib.import_module("runnel._runnel")
    finally:
        sys.setdlopenflags(flags)


_import_extension()

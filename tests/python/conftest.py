"""What all Python tests share."""

import functools
import importlib
import os
import pathlib

import pytest
from support import ROOT, SANITIZED, run_program

os.environ.setdefault("RUNNEL_VERIFY", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
if SANITIZED:
    importlib.import_module("runnel")  # before TensorFlow: see runnel/_linking.py


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    """The build folder under test."""
    return pathlib.Path(os.environ.get("RUNNEL_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def shared():
    """Published models and test files, which are no part of the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "cases").is_dir():
        pytest.skip("there is no ../shared")
    return folder


@pytest.fixture(scope="session")
def cli(build):
    """Runs `runnel` with these words, and checks its exit status."""
    return functools.partial(run_program, build / "runnel")


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """A folder of two versions for `runnel serve`."""
    from serving import save_models  # here, since it brings in TensorFlow and gRPC

    return save_models(tmp_path_factory.mktemp("served"))

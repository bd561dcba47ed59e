"""The text tests. tests/python/test_lit.py runs them; by hand: lit tests/lit -D runnel=PATH"""
# ruff: noqa: F821 (lit provides `config` and `lit_config`)

import shutil
import tempfile
from pathlib import Path

import lit.formats

here = Path(__file__).parent
runnel = Path(lit_config.params.get("runnel", here.parents[1] / "build" / "runnel")).resolve()
check = shutil.which("FileCheck") or shutil.which("FileCheck-14")

config.name = "runnel"
config.suffixes = [".mlir"]
config.excludes = ["inputs"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(here)
config.test_exec_root = lit_config.params.get("scratch") or tempfile.mkdtemp()
config.environment["RUNNEL_VERIFY"] = "1"
config.substitutions += [
    ("%opt", f"{runnel} opt"),
    ("%runnel", str(runnel)),
    # Every core op but the constants must have its CHECK line.
    ("%check_all_ops", f"""grep -v '"rn.const"' | {check} --implicit-check-not='"rn.'"""),
    ("%check", check),
]

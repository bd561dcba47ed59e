"""Includes point only towards the base, and kernels include nothing outside themselves."""

import re

LAYERS = ["base", "ir", "proto", "kernels", "ops", "formats", "lower", "passes", "plan", "api"]


def test_includes_point_one_way(root):
    wrong = []
    files = [file for file in (root / "src").rglob("*") if file.suffix in (".c", ".h", ".cc")]
    for file in files:
        layer = file.relative_to(root / "src").parts[0]
        allowed = [layer] if layer == "kernels" else LAYERS[: LAYERS.index(layer) + 1]
        included = re.findall(r'#include "(\w+)/', file.read_text())
        wrong += [f"{file}: {name}" for name in included if name not in allowed]
    assert files and not wrong

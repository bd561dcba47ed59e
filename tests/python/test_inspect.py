"""`runnel inspect`."""

import json
import re

import numpy as np
import pytest
from mlir_graph import Function


@pytest.fixture
def network(tmp_path):
    f, random = Function(), np.random.default_rng(0)
    filters, weights = (random.normal(size=s).astype("f") for s in ((3, 3, 2, 4), (4, 5)))
    x = f.Conv2D(f.input(None, 8, 8, 2), filters, strides=[1, 1, 1, 1], padding="SAME")
    text = f.text(f.Softmax(f.MatMul(f.Mean(f.Relu(x), [1, 2]), weights)))
    name = "a \\22quoted\\22\\5C &amp;\\1B[0m"
    (tmp_path / "net.mlir").write_text(
        re.sub('(.*"tf.Relu".*)', lambda m: f'{m[0]} loc("{name}")', text)
    )
    return tmp_path / "net.mlir"


def inspect(cli, *words):
    (signature,) = json.loads(cli("inspect", *words, "--json").stdout)["signatures"]
    return signature


def test_figures(cli, network):
    found = inspect(cli, network, "--plan")
    assert found["inputs"] == [{"name": "arg0", "dtype": "float32", "shape": [-1, 8, 8, 2]}]
    assert found["outputs"][0]["shape"] == [-1, 5]
    assert found["parameter_bytes"] == 4 * (72 + 20 + 2)
    assert found["ops"][0] == {"op": "Conv2D", "count": 1, "operations": 2 * 64 * 72}
    assert found["operations"] == sum(node["operations"] for node in found["nodes"])
    assert found["exits"]["run"]["possible"] and found["exits"]["tflite"]["possible"]
    (stage,) = found["plan"]
    ends = [buffer["offset"] + buffer["bytes"] for buffer in stage["buffers"]]
    assert stage["steps"] and 0 < max(ends) <= found["workspace_bytes"]
    larger = inspect(cli, network, "--shape", "10,8,8,2")
    assert larger["operations"] == 10 * found["operations"]
    assert found["free_sizes_taken_as_1"] and not larger["free_sizes_taken_as_1"]


def test_text_and_picture(cli, network):
    text = cli("inspect", network).stdout
    assert re.search(r"input +arg0 +float32\[\?,8,8,2\]", text)
    assert re.search(r"Conv2D +1 +9\.22 k", text)
    assert "\x1b" not in cli("inspect", network, "--plan").stdout
    picture = cli("inspect", network, "--dot").stdout
    assert r"a &#34;quoted&#34;\\ &#38;amp;&#32;[0m" in picture
    assert picture.count("->") == picture.count("[label=") - 1


def test_obstacles(cli, tmp_path):
    f, path = Function(), tmp_path / "model.mlir"
    path.write_text(f.text(f.Foo(f.Bar(f.Foo(f.input(2))))))
    found = inspect(cli, path)
    assert [(op["op"], op["count"]) for op in found["unsupported"]] == [("Foo", 2), ("Bar", 1)]
    assert not any(exit["possible"] for exit in found["exits"].values())
    assert re.search(r"Foo +2 +not supported", cli("inspect", path).stdout)

    f = Function()
    path.write_text(f.text(f.StringLower(f.input(2, element="!tf_type.string"))))
    exits = inspect(cli, path)["exits"]
    assert exits["run"]["possible"] and not exits["c"]["possible"]
    assert "model.mlir:2:8" in exits["tflite"]["obstacle"]

    f = Function()
    path.write_text(f.text(f.Lgamma(f.input(2, element="f64"))))
    assert "no kernel" in inspect(cli, path)["exits"]["c"]["obstacle"]
    assert "no kernel" in cli("compile", path, "-o", tmp_path, "--name", "net", status=1).stderr

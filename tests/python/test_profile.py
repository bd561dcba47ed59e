"""What `runnel bench` says of steps and buffers. Its times are not checked."""

import json


def test_bench_profiles_and_traces(cli, root, tmp_path):
    words = ["--seconds", 0, "--profile", "--json", "--trace", tmp_path / "trace.json"]
    report = json.loads(cli("bench", root / "examples/digits/model", *words).stdout)
    assert any("conv2d" in step["node"] and step["operations"] > 0 for step in report["steps"])
    phases = [
        event["ph"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    ]
    assert phases.count("X") == len(report["steps"]) and phases.count("b") == phases.count("e") > 0
    assert report["weight_bytes"] > 0 and report["live_bytes"] > 0


def test_a_trace_keeps_a_buffer_until_a_later_stage_has_read_it(cli, tmp_path):
    (tmp_path / "m.mlir").write_text("""
      func.func @main(%x: tensor<1000xf32>) -> tensor<?xf32> {
        %0 = "tf.Exp"(%x) : (tensor<1000xf32>) -> tensor<1000xf32> loc("exp")
        %1:2 = "tf.Unique"(%0) : (tensor<1000xf32>) -> (tensor<?xf32>, tensor<1000xi32>) loc("set")
        return %1#0 : tensor<?xf32>
      }""")
    cli("bench", tmp_path / "m.mlir", "--seconds", 0, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    order = [(event["ph"], event["name"]) for event in events]
    assert order.index(("b", "exp")) < order.index(("X", "set")) < order.index(("e", "exp"))
    assert order.count(("b", "set")) == order.count(("e", "set")) > 0

"""MLIR text as a model."""

import pytest
import runnel

T = "tensor<2xf32>"


def test_globals_and_wrappers():
    model = runnel.load(
        f"""
        ml_program.global private mutable @total(dense<1.0> : {T}) : {T}
        ml_program.global private @step(dense<[2.0, 3.0]> : {T}) : {T}
        ml_program.func @main(%x: {T}) -> {T}
            attributes {{tf.entry_function = {{inputs = "x", outputs = "y"}}}} {{
          %old = ml_program.global_load @total : {T}
          %step = ml_program.global_load_const @step : {T}
          %new = "tf_device.cluster"() ({{
            %0 = "tf_device.launch"() ({{
              %1 = "tf.AddV2"(%old, %step) {{T = "tfdtype$DT_FLOAT"}} : ({T}, {T}) -> {T}
              tf_device.return %1 : {T}
            }}) {{device = "CPU"}} : () -> {T}
            tf_device.return %0 : {T}
          }}) : () -> {T}
          ml_program.global_store @total = %new : {T}
          %y = "tfl.custom_tf"(%new, %x) ({{
          ^bb0(%a: {T}, %b: {T}):
            %0 = "tf.Mul"(%a, %b) : ({T}, {T}) -> {T}
            "tfl.yield"(%0) : ({T}) -> ()
          }}) : ({T}, {T}) -> {T}
          %z, %first = tfl.control_node controls "tfl.neg"(%y) : ({T}) -> {T}
          %w, %second = tfl.control_node(%first) controls "tfl.neg"(%z) : ({T}) -> {T}
          ml_program.return %w : {T}
        }}
        func.func @other() {{ return }}
        """.encode()
    )
    assert model(x=[1, 10])["y"].tolist() == [3, 40]
    assert model(x=[1, 10])["y"].tolist() == [5, 70]
    model.reset()
    assert model(x=[1, 1])["y"].tolist() == [3, 4]


def test_exported_names_and_initializers():
    handle = f"tensor<!tf_type.resource<{T}>>"
    model = runnel.load(
        f"""module attributes {{tf_saved_model.semantics}} {{
          "tf_saved_model.session_initializer"() {{initializers = [@start]}} : () -> ()
          func.func @start() attributes {{tf_saved_model.exported_names = ["init"]}} {{
            %v = "tf.VarHandleOp"() {{container = "", shared_name = "v"}} : () -> {handle}
            %0 = "tf.Const"() {{value = dense<[4.0, 5.0]> : {T}}} : () -> {T}
            "tf.AssignVariableOp"(%v, %0) : ({handle}, {T}) -> ()
            return
          }}
          func.func @f() -> ({T} {{tf_saved_model.index_path = ["a", 0]}})
              attributes {{tf_saved_model.exported_names = ["one", "two"]}} {{
            %v = "tf.VarHandleOp"() {{container = "", shared_name = "v"}} : () -> {handle}
            %0 = "tf.ReadVariableOp"(%v) : ({handle}) -> {T}
            return %0 : {T}
          }}
        }}""".encode()
    )
    assert list(model.signatures) == ["one", "two"]
    assert model.signatures["two"]()["a.0"].tolist() == [4, 5]


@pytest.mark.parametrize("in_graph", [False, True])
def test_inner_tensors(in_graph):
    steps = [("Neg", "%x", "minus"), ("Square", "%0#0", "square"), ("Exp", "%y", "other")]
    start = "%{}:2 = tf_executor.island wraps" if in_graph else "%{} ="
    body = "".join(
        f'{start.format(i)} "tf.{op}"({operand}) : ({T}) -> {T} loc("{name}")\n'
        for i, (op, operand, name) in enumerate(steps)
    )
    if in_graph:
        body = f"%r = tf_executor.graph {{ {body} tf_executor.fetch %2#0 : {T} }}"
    result = "%r" if in_graph else "%2"
    text = f"func.func @f(%x: {T}, %y: {T}) -> {T} {{ {body} return {result} : {T} }}".encode()
    assert runnel.load(text, outputs=["minus:0"])([1, 2])["minus:0"].tolist() == [-1, -2]
    inner = runnel.load(text, inputs=["minus"], outputs=["square"])
    assert inner(minus=[3, 4])["square"].tolist() == [9, 16]
    with pytest.raises(runnel.Error, match='"arg1" is needed'):
        runnel.load(text, inputs=["arg0"], outputs=["other"])
    with pytest.raises(runnel.Error, match='tensor "minus:1"'):
        runnel.load(text, outputs=["minus:1"])


def test_tpu_ops_are_refused_by_name():
    text = f"""func.func @main(%x: {T}) {{
      "tf.EnqueueTPUEmbeddingIntegerBatch"(%x) : ({T}) -> ()
      return
    }}"""
    with pytest.raises(runnel.Error, match=r"EnqueueTPUEmbeddingIntegerBatch.*:2:7"):
        runnel.load(text.encode())

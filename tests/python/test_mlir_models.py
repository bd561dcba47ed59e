"""MLIR text as a model."""

import numpy as np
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


def pipelines(tf, x):
    data = tf.data.Dataset
    count = tf.shape(x, out_type=tf.int64)[0]
    rows = data.from_tensor_slices((x, x[:, 0]))
    yield data.range(count, -3, -2).map(lambda i: tf.cast(i, tf.float32))
    yield rows.filter(lambda row, first: first > 0).map(lambda row, first: row * first + x[0])
    yield rows.map(lambda row, first: row).take(5).batch(2)
    yield data.range(10**12).batch(3).take(count).map(lambda i: tf.cast(i, tf.float32)).prefetch(1)
    yield data.from_tensor_slices(x).batch(2, drop_remainder=True).take(-1)


def test_reduce_dataset(tmp_path):
    import tensorflow as tf

    def fold(state, element):  # depends on the order and on how elements are grouped
        return state[0] * 0.5 + tf.reduce_sum(element), state[1] + 1

    @tf.function(input_signature=[tf.TensorSpec([None, 2])], autograph=False)
    def function(x):
        return [part for data in pipelines(tf, x) for part in data.reduce((0.0, 0), fold)]

    text = tf.mlir.experimental.convert_function(function.get_concrete_function(), "symbol-dce")
    tf.saved_model.save(tf.Module(), tmp_path, signatures=function)
    for model in (runnel.load(text.encode()), runnel.load(tmp_path)):
        for rows in (1, 4, 7):
            x = np.random.default_rng(rows).normal(size=(rows, 2)).astype(np.float32)
            actual = model(x)
            names = sorted(actual, key=lambda name: (len(name), name))
            for name, expected in zip(names, function(x), strict=True):
                np.testing.assert_allclose(actual[name], expected, 1e-5, 1e-6, err_msg=name)

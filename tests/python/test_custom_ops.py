"""Composites and callbacks."""

import numpy as np
import pytest
import runnel
from mlir_graph import Function
from text_graphs import INPUT, function, node

X = np.linspace(-2, 2, 6, dtype=np.float32).reshape(2, 3)
ANY = "tensor<*xf32>"


def model_of(name, operands=1, **attributes):
    f = Function()
    return f.text(f.Neg(f.op(name, *[f.input(None, 3)] * operands, **attributes))).encode()


def run(model, **options):
    return -runnel.load(model, **options)(X)["output_0"]


def write(path, *functions):
    path.write_text("\n".join(functions))
    return [path]


def unary(name, op):
    f = Function(name)
    return f.text(f.op(op, f.input(None, None)))


def test_composites_nest_and_are_optimised(tmp_path, cli):
    f = Function("Silu")
    x = f.input(None, None)
    files = write(tmp_path / "ops.mlir", f.text(f.Mul(x, f.Gate(x))), unary("Gate", "Sigmoid"))
    np.testing.assert_allclose(run(model_of("Silu"), composites=files), X / (1 + np.exp(-X)), 1e-5)
    text = model_of("Silu").decode()
    assert (
        "<swish" in cli("opt", "-", "--composite", *files, "--passes=optimize", input=text).stdout
    )


def test_attributes_and_any_number_of_operands(tmp_path):
    files = write(
        tmp_path / "ops.mlir",
        f"""func.func @Total(%xs: {ANY} {{rn.variadic}}, %by: tensor<f32> {{rn.attr = "by"}})
              -> {ANY} attributes {{rn.defaults = {{by = 2.0, slope = 1.0}}}} {{
          %0 = "tf.AddN"(%xs) : ({ANY}) -> {ANY}
          %1 = "tf.Mul"(%0, %by) : ({ANY}, tensor<f32>) -> {ANY}
          %2 = "tf.LeakyRelu"(%1) {{alpha = #tf_type.placeholder<"slope">}} : ({ANY}) -> {ANY}
          return %2 : {ANY}
        }}""",
    )
    np.testing.assert_allclose(run(model_of("Total", 3), composites=files), 6 * X, 1e-6)
    given = run(model_of("Total", 1, by=5.0, slope=0.0), composites=files)
    np.testing.assert_allclose(given, np.maximum(5 * X, 0), 1e-6)
    with pytest.raises(runnel.Error, match='"by" is not a float32'):
        run(model_of("Total", by="five"), composites=files)


def test_bad_composites_are_refused(tmp_path):
    files = write(tmp_path / "ops.mlir", unary("Ping", "Pong"), unary("Pong", "Ping"))
    with pytest.raises(runnel.Error, match=r"limit of 32.*recursive"):
        run(model_of("Ping"), composites=files)
    with pytest.raises(runnel.Error, match=r"Ping.*2 operands"):
        run(model_of("Ping", 2), composites=files)
    with pytest.raises(runnel.Error, match=r"ops.mlir:1:11: expected"):
        run(model_of("Ping"), composites=write(files[0], "func.func f"))


def test_addons_activation_from_a_function(tmp_path):
    """A graph with TensorFlow Addons' Softshrink, whose kernel is in no TensorFlow."""
    import tensorflow as tf

    def softshrink(x, lower, upper):
        return tf.cond(lower <= upper, lambda: x - tf.clip_by_value(x, lower, upper), lambda: x)

    path, spec = tmp_path / "addons.mlir", tf.TensorSpec(None, tf.float32)
    defaults = {"lower": -0.5, "upper": 0.5}
    runnel.write_composite(path, "Addons>Softshrink", softshrink, [spec], defaults)
    graph = tf.function(lambda x: -tf.nn.relu(x, "shrink"))
    graph = graph.get_concrete_function(tf.TensorSpec([None, 3])).graph.as_graph_def()
    node = next(node for node in graph.node if node.name == "shrink")
    node.op, node.attr["upper"].f = "Addons>Softshrink", 1.0
    data = graph.SerializeToString()
    with pytest.raises(runnel.Error, match="Addons>Softshrink"):
        runnel.load(data)
    for options in (
        {"composites": [path]},
        {"custom_ops": {node.op: lambda x, upper: x - np.clip(x, -0.5, upper)}},
    ):
        (result,) = runnel.load(data, **options)(X).values()
        np.testing.assert_allclose(-result, X - np.clip(X, -0.5, 1), 1e-6)


def test_callback_with_declared_outputs():
    def positive(x, floor, tags):
        assert list(tags) == [1, 2]
        return x[x > floor]

    op = runnel.CustomOp(positive, outputs=[(np.float32, [None])])
    result = run(model_of("Positive", floor=0.5, tags=[1, 2], other=1), custom_ops={"Positive": op})
    np.testing.assert_array_equal(result, X[X > 0.5])


def test_callback_on_strings():
    f = Function()
    text = f.text(f.Title(f.input(None, element="!tf_type.string")))
    model = runnel.load(text.encode(), custom_ops={"Title": lambda x: [s.title() for s in x]})
    assert list(model(["ab c", "d"])["output_0"]) == [b"Ab C", b"D"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: 1 / 0, "ZeroDivisionError"),
        (lambda x: x.astype(np.float64), r"gave float64\[2,3\]"),
        (lambda x: x.ravel(), r"gave float32\[6\]"),
        (lambda x: (), "did not set output 0"),
        (lambda x: None, "must give arrays"),
    ],
)
def test_callback_faults(function, message):
    with pytest.raises(runnel.Error, match=message):
        run(model_of("Odd"), custom_ops={"Odd": function})


def test_an_output_known_only_by_name_must_be_the_only_one(tmp_path, cli):
    body = function("f", ["Pair", "Neg"]).replace("n0:b:0", "n0:second:0")
    body = body.replace('op: "', 'attr {key: "T" value {type: DT_FLOAT}} op: "')
    graph = tmp_path / "m.pbtxt"
    graph.write_text(INPUT + node("y", "f", "x") + body)
    cli("opt", graph, "--passes=tidy", "-o", tmp_path / "m.mlir")
    f = Function("Pair")
    x = f.input(None, None)
    both = write(tmp_path / "both.mlir", f.text(x, f.Abs(x)))
    alone = write(tmp_path / "alone.mlir", unary("Pair", "Abs"))
    output = np.float32, [2, 3]

    def pair(x):
        return x, abs(x)

    for model in graph, tmp_path / "m.mlir":
        for options in (
            {"composites": both},
            {"custom_ops": {"Pair": pair}},
            {"custom_ops": {"Pair": runnel.CustomOp(pair, [output] * 2)}},
        ):
            with pytest.raises(runnel.Error, match='Pair.*which of its.* outputs "second"'):
                runnel.load(model, **options)(X)
        for options in (
            {"composites": alone},
            {"custom_ops": {"Pair": runnel.CustomOp(abs, [output])}},
        ):
            (result,) = runnel.load(model, **options)(X).values()
            np.testing.assert_array_equal(result, -abs(X))
    with pytest.raises(runnel.Error, match="Pair.*order of its outputs"):
        runnel.convert(graph, tmp_path / "frozen.pb")

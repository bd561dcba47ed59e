"""Core ops that MLIR text names directly, in ways that no lowering builds."""

import numpy as np
import pytest
import runnel

VARIANT = "tensor<!tf_type.variant>"
STRING = "tensor<!tf_type.string>"
BOOL, INT = "tensor<i1>", "tensor<i32>"


def op(result, name, operands, result_type, attributes=""):
    """One line. `operands` is a list of pairs of a name and a type."""
    names, types = (", ".join(x[i] for x in operands) for i in range(2))
    left = f"{result} = " if result else ""
    return f'{left}"rn.{name}"({names}) {{{attributes}}} : ({types}) -> ({result_type})\n'


def const(result, value, result_type):
    return op(result, "const", [], result_type, f"value = dense<{value}> : {result_type}")


def main(arguments, body, result, result_type):
    listed = ", ".join(f"{name}: {x}" for name, x in arguments)
    return (
        f"func.func @main({listed}) -> {result_type} {{ {body} return {result} : {result_type} }}"
    )


def call(model, *inputs):
    return model.run({f"arg{i}": x for i, x in enumerate(inputs)})


@pytest.mark.parametrize("reader", ["list_stack", "list_concat"])
def test_a_list_is_read_only_as_what_it_holds(reader):
    """An optional's components may differ in type: these numbers must not become pointers."""
    numbers, strings = ("%n", "tensor<4xi64>"), ("%s", "tensor<4x!tf_type.string>")
    joins = reader == "list_concat"
    result = f"tensor<?x{'' if joins else '4x'}!tf_type.string>"
    operands = [("%list", VARIANT), ("%any", INT)] + [("%none", "tensor<0xi32>")] * joins
    body = (
        const("%yes", "true", BOOL)
        + const("%any", -1, INT)
        + const("%none", "", "tensor<0xi32>")
        + op("%some", "optional", [("%yes", BOOL), numbers], VARIANT)
        + op("%list", "list_push", [("%some", VARIANT), strings], VARIANT)
        + op(
            f"%all:{1 + joins}",
            reader,
            operands,
            result + ", tensor<?xi64>" * joins,
            f"type = {result}",
        )
    )
    model = runnel.load(main([numbers, strings], body, "%all#0", result).encode())
    with pytest.raises(runnel.Error, match="element 0 is int64, in a list of string"):
        call(model, np.int64([8, 8, 8, 8]), np.array([b"a"] * 4))


def nested_at_run_time(last):
    """A loop wraps a list in `%count` more."""
    return main(
        [("%count", "tensor<i64>")],
        const("%one", 1, INT)
        + op("%first", "list_repeat", [("%one", INT)] * 2, VARIANT)
        + f"""%deep = "rn.scan"(%first, %count) ({{
          ^body(%i: tensor<i64>, %inner: {VARIANT}):
            {op("%outer", "list_repeat", [("%inner", VARIANT), ("%one", INT)], VARIANT)}
            "rn.yield"(%outer) : ({VARIANT}) -> ()
          }}) {{carried = 1}} : ({VARIANT}, tensor<i64>) -> {VARIANT}\n"""
        + op("%last", last, [("%deep", VARIANT)] * (1 + (last == "variant_add")), VARIANT)
        + op("%has", "optional_has", [("%last", VARIANT)], BOOL),
        "%has",
        BOOL,
    )


@pytest.mark.parametrize("last", ["variant_zeros", "variant_add"])
def test_gradients_of_lists_nested_without_end(last):
    model = runnel.load(nested_at_run_time(last).encode())
    assert model(np.int64(50))["output_0"]
    with pytest.raises(runnel.Error, match="nested more than 100 deep"):
        model(np.int64(100_000))


@pytest.mark.parametrize(("depth", "width"), [(30_000, 1), (60, 2)])
def test_types_of_optionals_nested_without_end(depth, width):
    body = op("%0", "optional", [("%x", BOOL)] * 2, VARIANT)
    for i in range(depth):
        body += op(f"%{i + 1}", "optional", [("%x", BOOL)] + [(f"%{i}", VARIANT)] * width, VARIANT)
    branch = f'{{ "rn.yield"(%{depth}) : ({VARIANT}) -> () }}'
    body += f'%index = "tf.Cast"(%x) : ({BOOL}) -> {INT}\n'
    body += f'%joined = "rn.case"(%index) ({branch}, {branch}) : ({INT}) -> {VARIANT}\n'
    body += op("%has", "optional_has", [("%joined", VARIANT)], BOOL)
    model = runnel.load(main([("%x", BOOL)], body, "%has", BOOL).encode())
    assert [model(np.bool_(x))["output_0"] for x in (True, False)] == [True, False]


def test_a_table_that_changes_is_not_read_as_one_that_does_not():
    """The strings of a static table are not copied out, and an import frees them."""
    table = 'name = "t", key_dtype = i32, value_dtype = !tf_type.string, mutable = '
    entry = [("%key", INT), ("%value", STRING)]
    fill = op("", "table_import", entry, "", table + "true")
    body = fill + op("%found", "table_find", entry, STRING, table + "false") + fill
    with pytest.raises(runnel.Error, match='table "t" is used as a static and as a mutable table'):
        call(runnel.load(main(entry, body, "%found", STRING).encode()), 1, np.array(b"a"))


def nms(element, sigma="tensor<f32>"):
    real = "tensor<f32>"
    return [f"tensor<8x4x{element}>", f"tensor<8x{element}>", INT, real, real, sigma]


ROOM = "tensor<i64>"
MISUSES = {
    "room for every element": (
        "padded_where",
        ["tensor<100xi1>", ROOM],
        ["tensor<2x1xi64>", "tensor<i64>"],
    ),
    "x cannot be float16": (
        "padded_unique",
        ["tensor<2xf16>"],
        ["tensor<2xf16>", "tensor<2xi32>", "tensor<2xi32>", "tensor<i64>"],
    ),
    "boxes must have float32": (
        "padded_nms",
        [*nms("f16"), ROOM],
        ["tensor<2xi32>", "tensor<2xf16>", INT],
    ),
    "soft_nms_sigma must have a real type": (
        "nms",
        nms("f32", STRING),
        ["tensor<?xi32>", "tensor<?xf32>", INT],
    ),
}


@pytest.mark.parametrize("cause", MISUSES)
def test_operands_that_a_kernel_would_overrun(cli, tmp_path, cause):
    name, types, results = MISUSES[cause]
    operands = [("%room" if x == ROOM else f"%x{i}", x) for i, x in enumerate(types)]
    body = const("%room", 2, ROOM) + op(f"%y:{len(results)}", name, operands, ", ".join(results))
    arguments = [x for x in operands if x[0] != "%room"]
    (tmp_path / "m.mlir").write_text(main(arguments, body, "%y#0", results[0]))
    done = cli("compile", tmp_path / "m.mlir", "-o", tmp_path, "--name", "m", status=1)
    assert cause in done.stderr


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2, 0, 40, 8), (2, 40, 0, 8)])
def test_windows_over_nothing_but_padding(dtype, shape):
    def tensor(*sizes):
        return f"tensor<{'x'.join(map(str, sizes))}xf{np.finfo(dtype).bits}>"

    x, result = ("%x", tensor(*shape)), tensor(2, shape[1] + 2, shape[2] + 2, 8)
    pads = "pads_low = [2, 2], pads_high = [2, 2]"
    bodies = {np.finfo(dtype).min: op("%y", "pool", [x], result, f"taps = [3, 3], {pads}")}
    for groups in (1, 2, 8):
        operands = [x, ("%w", tensor(3, 3, 8 // groups, 8)), ("%b", tensor(8))]
        bodies[groups] = (
            const("%w", 1.0, operands[1][1])
            + const("%b", float(groups), tensor(8))
            + op("%y", "conv", operands, result, f"groups = {groups}, {pads}")
        )
    for expected, body in bodies.items():
        model = runnel.load(main([x], body, "%y", result).encode())
        (y,) = call(model, np.zeros(shape, dtype)).values()
        assert y.size and (y == expected).all()

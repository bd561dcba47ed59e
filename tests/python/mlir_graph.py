"""Writes functions of TensorFlow ops as MLIR text, leaving result shapes to the compiler."""

from dataclasses import dataclass

import numpy as np

ELEMENTS = {"float32": "f32", "float64": "f64", "int32": "i32", "int64": "i64", "bool": "i1"}
RESULT_TYPES = {"Cast": "DstT", "ArgMax": "output_type", "ArgMin": "output_type"}


def tensor_type(shape, element):
    if shape is None:
        return f"tensor<*x{element}>"
    return "tensor<" + "".join(f"{'?' if n is None else n}x" for n in shape) + element + ">"


def attribute(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, float):
        return f"{value:e} : f32"
    return str(list(value) if isinstance(value, tuple) else value)


def literal(array):
    if array.ndim > 0:
        return "[" + ", ".join(literal(row) for row in array) + "]"
    if array.dtype.kind != "f":
        return str(array).lower()
    if np.isfinite(array):
        return np.format_float_positional(array[()], trim="0")
    return f"0x{int(array.view(f'u{array.itemsize}')):X}"


@dataclass(frozen=True)
class Value:
    name: str
    element: str
    type: str


def names_of(values):
    return ", ".join(x.name for x in values)


def types_of(values):
    return ", ".join(x.type for x in values)


class Function:
    """`f.Relu(x)` adds a tf.Relu. Numbers, lists and arrays among the operands become constants."""

    def __init__(self, name="main", is_typed=False):
        """A frozen graph can be made only of ops that are typed by an attribute."""
        self.name, self.is_typed = name, is_typed
        self.arguments = []
        self.lines = []

    def input(self, *shape, element="f32"):
        value = Value(f"%arg{len(self.arguments)}", element, tensor_type(shape, element))
        self.arguments.append(value)
        return value

    def constant(self, data):
        array = np.asarray(data)
        if not isinstance(data, np.ndarray):
            array = array.astype({"f": np.float32, "i": np.int32, "b": bool}[array.dtype.kind])
        element = ELEMENTS[array.dtype.name]
        value = Value(f"%{len(self.lines)}", element, tensor_type(array.shape, element))
        is_large = array.size > 256 and array.dtype != bool
        elements = f'"0x{array.tobytes().hex()}"' if is_large else literal(array)
        dense = f"dense<{elements}> : {value.type}"
        self.lines.append(f'{value.name} = "tf.Const"() {{value = {dense}}} : () -> {value.type}')
        return value

    def op(self, name, *operands, element=None, results=1, **attributes):
        """Gives the op's first result, whose element type is that of the first operand.

        `results` is their number, or the element type of each.
        """
        values = [x if isinstance(x, Value) else self.constant(x) for x in operands]
        element = element or values[0].element
        number, result = f"%{len(self.lines)}", tensor_type(None, element)
        elements = [element] * results if isinstance(results, int) else results
        types, results = ", ".join(tensor_type(None, each) for each in elements), len(elements)
        entries = ", ".join(f"{key} = {attribute(x)}" for key, x in attributes.items())
        if self.is_typed:
            entries += f"{', ' * bool(entries)}T = {values[0].element}"
            entries += f", {RESULT_TYPES[name]} = {element}" if name in RESULT_TYPES else ""
        self.lines.append(
            f"{number}{f':{results}' * (results > 1)} = "
            f'"tf.{name}"({names_of(values)})'
            + f" {{{entries}}}" * bool(entries)
            + f" : ({types_of(values)}) -> "
            + (result if results == 1 else f"({types})")
        )
        return Value(number + "#0" * (results > 1), element, result)

    def region(self, build, like):
        """Adds a block, with an argument like each of these values. Gives what it yields."""
        arguments = [
            Value(f"%a{len(self.lines)}_{i}", x.element, tensor_type(None, x.element))
            for i, x in enumerate(like)
        ]
        self.lines.append(f"^start({', '.join(f'{x.name}: {x.type}' for x in arguments)}):")
        results = build(*arguments)
        results = [results] if isinstance(results, Value) else results
        self.lines.append(f'"tf.Yield"({names_of(results)}) : ({types_of(results)}) -> ()')
        return results

    def control(self, name, operands, first, second, arguments):
        start = len(self.lines)
        self.lines.append("")
        self.region(first, arguments)
        self.lines.append("}, {")
        results = [
            Value(f"%{start}#{i}", x.element, tensor_type(None, x.element))
            for i, x in enumerate(self.region(second, arguments))
        ]
        self.lines[start] = f'%{start}:{len(results)} = "tf.{name}"({names_of(operands)}) ({{'
        self.lines.append(f"}}) : ({types_of(operands)}) -> ({types_of(results)})")
        return results

    def branch(self, test, then, otherwise):
        return self.control("IfRegion", [test], then, otherwise, [])[0]

    def loop(self, test, body, *values):
        return self.control("WhileRegion", values, test, body, values)

    def __getattr__(self, name):
        return lambda *operands, **attributes: self.op(name, *operands, **attributes)

    def text(self, *results):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        types = types_of(results)
        lines = [*self.lines, f"return {names_of(results)} : {types}"]
        body = "".join(f"  {line}\n" for line in lines)
        return f"func.func @{self.name}({arguments}) -> ({types}) {{\n{body}}}\n"

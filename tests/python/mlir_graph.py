"""Writes functions of TensorFlow ops as MLIR text, leaving result shapes to the compiler."""

from dataclasses import dataclass

import numpy as np

ELEMENTS = {"float32": "f32", "float64": "f64", "int32": "i32", "int64": "i64", "bool": "i1"}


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


class Function:
    """`f.Relu(x)` adds a tf.Relu. Numbers, lists and arrays among the operands become constants."""

    def __init__(self, name="main"):
        self.name = name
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
        dense = f"dense<{literal(array)}> : {value.type}"
        self.lines.append(f'{value.name} = "tf.Const"() {{value = {dense}}} : () -> {value.type}')
        return value

    def op(self, name, *operands, element=None, results=1, **attributes):
        """Gives the op's first result, whose element type is that of the first operand."""
        values = [x if isinstance(x, Value) else self.constant(x) for x in operands]
        element = element or values[0].element
        number, result = f"%{len(self.lines)}", tensor_type(None, element)
        entries = ", ".join(f"{key} = {attribute(x)}" for key, x in attributes.items())
        self.lines.append(
            f"{number}{f':{results}' * (results > 1)} = "
            f'"tf.{name}"({", ".join(x.name for x in values)})'
            + f" {{{entries}}}" * bool(entries)
            + f" : ({', '.join(x.type for x in values)}) -> "
            + (result if results == 1 else f"({', '.join([result] * results)})")
        )
        return Value(number + "#0" * (results > 1), element, result)

    def __getattr__(self, name):
        return lambda *operands, **attributes: self.op(name, *operands, **attributes)

    def text(self, *results):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        types = ", ".join(x.type for x in results)
        lines = [*self.lines, f"return {', '.join(x.name for x in results)} : {types}"]
        body = "".join(f"  {line}\n" for line in lines)
        return f"func.func @{self.name}({arguments}) -> ({types}) {{\n{body}}}\n"

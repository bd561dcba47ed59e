"""Runs one drawn case in TensorFlow and in Runnel, and compares the two."""

import dataclasses

import numpy as np
import runnel
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_library, op_def_registry

from .drawing import ROWS, Case, Const, Draw, Program, Sized

# Relative to each value, and to the largest finite one. Half floats round after every step of an
# op in TensorFlow, so they stray by several units in the last place.
TOLERANCES = {
    tf.bfloat16: 4e-2,
    tf.float16: 5e-3,
    tf.float32: 1e-5,
    tf.complex64: 2e-5,
    tf.float64: 1e-11,
    tf.complex128: 1e-11,
}


class NoVerdictError(Exception):
    """TensorFlow has no kernel for the draw."""


def array_of(operand):
    value = operand.value if isinstance(operand, Const | Sized) else operand
    array = np.asarray(value)
    return array.astype(object) if array.dtype.kind in "SU" else array


def dtype_of(operand):
    return tf.as_dtype(array_of(operand).dtype)


def declared_shape(operand, free):
    """`free` is a Draw that chooses which sizes are left out, or None."""
    keep = free is None or isinstance(operand, Sized)
    return [size if keep or free.chance(0.25) else None for size in array_of(operand).shape]


@dataclasses.dataclass
class Graph:
    definition: tf.compat.v1.GraphDef
    feeds: dict
    fetches: list

    def run_in_session(self):
        # Grappler takes longer than these graphs do.
        config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(self.definition, name="")
        with tf.compat.v1.Session(graph=graph, config=config) as session:
            return session.run(self.fetches, self.feeds)


class Node:
    """One op with its operands in order, and the attributes that they imply."""

    def __init__(self, op, case):
        self.op, self.case = op, case
        self.definition = op_def_registry.get(op)
        self.attrs = dict(case.arguments)
        self.operands = []
        for argument in self.definition.input_arg:
            given = self.attrs.pop(argument.name)
            is_list = argument.number_attr or argument.type_list_attr
            operands = list(given) if is_list else [given]
            self.operands += operands
            if argument.number_attr:
                self.attrs[argument.number_attr] = len(operands)
            if argument.type_list_attr:
                self.attrs[argument.type_list_attr] = [dtype_of(each) for each in operands]
            if argument.type_attr and operands:
                self.attrs[argument.type_attr] = dtype_of(operands[0])
        self.values = {
            attr.name: op_def_library.value_to_attr_value(self.attrs[attr.name], attr.type, "")
            if attr.name in self.attrs
            else attr.default_value
            for attr in self.definition.attr
        }

    def output_count(self):
        return sum(
            self.values[output.number_attr].i
            if output.number_attr
            else len(self.values[output.type_list_attr].list.type)
            if output.type_list_attr
            else 1
            for output in self.definition.output_arg
        )

    def spoil(self, draw):
        """Lengthens one axis of one fed operand, or gives it another."""
        fed = [i for i, each in enumerate(self.operands) if isinstance(each, np.ndarray)]
        if fed:
            index = draw.choice(*fed)
            x = self.operands[index]
            if x.ndim and draw.chance(0.7):
                self.operands[index] = np.concatenate([x, x], draw.axis(x.ndim))
            else:
                self.operands[index] = np.stack([x, x])

    def graph(self, free=None):
        graph = Graph(tf.compat.v1.GraphDef(), {}, [])
        deprecation = self.definition.deprecation.version
        graph.definition.versions.producer = (deprecation or tf.version.GRAPH_DEF_VERSION) - 1
        names = [f"operand{i}" for i in range(len(self.operands))]
        for name, operand in zip(names, self.operands, strict=True):
            node = graph.definition.node.add(name=name, op="Placeholder")
            node.attr["dtype"].type = dtype_of(operand).as_datatype_enum
            if isinstance(operand, Const):
                node.op = "Const"
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(array_of(operand)))
            else:
                shape = tf.TensorShape(declared_shape(operand, free))
                node.attr["shape"].shape.CopyFrom(shape.as_proto())
                graph.feeds[f"{name}:0"] = array_of(operand)
        node = graph.definition.node.add(name="op", op=self.op, input=names)
        for attr in self.definition.attr:
            # Savers may strip the attributes that have their defaults.
            if free is None or self.values[attr.name] != attr.default_value:
                node.attr[attr.name].CopyFrom(self.values[attr.name])
        graph.fetches = [f"op:{i}" for i in self.case.outputs or range(self.output_count())]
        return graph

    def expected(self):
        if self.case.reference:
            return [np.asarray(each) for each in tf.nest.flatten(self.case.reference())]
        if self.definition.deprecation.version:
            return self.graph().run_in_session()  # eager mode refuses deprecated ops
        attrs = []
        for attr in self.definition.attr:
            value = self.attrs.get(attr.name)
            if attr.type == "type":
                value = self.values[attr.name].type
            elif attr.type == "list(type)" and value is not None:
                value = [each.as_datatype_enum for each in value]
            attrs += [] if value is None else [attr.name, value]
        inputs = [tf.constant(array_of(each), dtype_of(each)) for each in self.operands]
        count = self.output_count()
        outputs = execute.execute(self.op.encode(), count, inputs, tuple(attrs), context.context())
        return [outputs[i].numpy() for i in self.case.outputs or range(count)]

    def __str__(self):
        operands = "".join(f"\n  {describe(each)}" for each in self.operands)
        return f"{self.op} {self.attrs}{operands}"


class Traced:
    """A `Program`, with the same methods as a `Node`."""

    def __init__(self, op, program):
        self.op, self.program = op, program

    def graph(self, free=None):
        inputs = self.program.inputs
        fed = [each for each in inputs if not isinstance(each, Const)]

        def function(*tensors):
            rest = iter(tensors)
            arguments = [
                tf.constant(array_of(each)) if isinstance(each, Const) else next(rest)
                for each in inputs
            ]
            return tf.nest.flatten(self.program.function(*arguments))

        specs = [tf.TensorSpec(declared_shape(each, free), dtype_of(each)) for each in fed]
        if self.program.eager:
            traced = tf.function(function, autograph=False).get_concrete_function(*specs)
            graph, arguments, results = traced.graph, traced.inputs, traced.outputs
        else:
            with tf.Graph().as_default() as graph:
                if self.program.producer:  # importing an old graph makes this one as old
                    old = tf.compat.v1.GraphDef(versions={"producer": self.program.producer})
                    tf.import_graph_def(old)
                arguments = [tf.compat.v1.placeholder(spec.dtype, spec.shape) for spec in specs]
                results = function(*arguments)
        definition = graph.as_graph_def(add_shapes=True)
        nodes = [*definition.node, *(n for f in definition.library.function for n in f.node_def)]
        assert any(node.op == self.op for node in nodes), f"the program has no {self.op}"
        feeds = {t.name: array_of(each) for t, each in zip(arguments, fed, strict=False)}
        return Graph(definition, feeds, [tensor.name for tensor in results])

    def expected(self):
        if not self.program.eager:
            return self.graph().run_in_session()
        inputs = [tf.constant(array_of(each), dtype_of(each)) for each in self.program.inputs]
        return [each.numpy() for each in tf.nest.flatten(self.program.function(*inputs))]

    def __str__(self):
        return self.op + "".join(f"\n  {describe(each)}" for each in self.program.inputs)


def describe(operand):
    array = array_of(operand)
    kind = "const " if isinstance(operand, Const) else ""
    return f"{kind}{array.dtype}{list(array.shape)} {array.ravel()[:12].tolist()}"


def tensorflow_outcome(subject):
    """The outputs, or the error with which TensorFlow rejects the operands."""
    try:
        return subject.expected()
    except (tf.errors.NotFoundError, tf.errors.UnimplementedError) as error:
        raise NoVerdictError from error
    except (tf.errors.OpError, ValueError) as error:
        return error


def runnel_outcome(graph):
    try:
        model = runnel.load(
            graph.definition.SerializeToString(),
            inputs=list(graph.feeds),
            outputs=graph.fetches,
            threads=1,
        )
        outputs = model.run(graph.feeds)
    except runnel.Error as error:
        return error
    return [outputs[name] for name in graph.fetches]


def assert_same(actual, expected, slack):
    expected = np.asarray(expected, object if isinstance(expected, bytes) else None)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
        f"got {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    )
    tolerance = TOLERANCES.get(tf.as_dtype(expected.dtype), 0) * slack
    if tolerance:
        wide = np.complex128 if expected.dtype.kind == "c" else np.float64
        actual, expected = actual.astype(wide), expected.astype(wide)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        same = np.isclose(actual, expected, tolerance, tolerance * scale, equal_nan=True)
    else:
        same = np.asarray(actual == expected)
    wrong = np.flatnonzero(~same)[:4]
    assert same.all(), f"at {wrong}: got {actual.ravel()[wrong]}, not {expected.ravel()[wrong]}"


def check(op, seed):
    """Compares one draw, and returns whether TensorFlow computed a result for it."""
    draw = Draw(op, seed)
    drawn = ROWS[op].draw(draw)
    if isinstance(drawn, Program):
        subject = Traced(op, drawn)
    else:
        subject = Node(op, drawn if isinstance(drawn, Case) else Case(drawn))
        if ROWS[op].spoil and not subject.case.reference and draw.chance(0.1):
            subject.spoil(draw)
    try:
        expected = tensorflow_outcome(subject)
    except NoVerdictError:
        return False
    rejected = isinstance(expected, Exception)
    for free in (None, draw):
        try:
            graph = subject.graph(free)
        except ValueError:
            if rejected:
                continue
            raise
        actual = runnel_outcome(graph)
        try:
            if rejected:
                # An op whose results are empty is not run, and so cannot fail.
                failed = isinstance(actual, Exception) or not any(each.size for each in actual)
                assert failed, f"accepted, but TensorFlow says: {expected}"
                continue
            assert not isinstance(actual, Exception), f"rejected: {actual}"
            for got, wanted in zip(actual, expected, strict=True):
                assert_same(got, wanted, ROWS[op].slack)
        except AssertionError as error:
            sizes = "free" if free else "fixed"
            raise AssertionError(f"seed {seed}, {sizes} sizes: {error}\n{subject}") from None
    return not rejected

"""The real converter and interpreter, and small .tflite files written op by op."""

import collections

import flatbuffers
import numpy as np
import runnel
import tensorflow as tf
from support import assert_close
from tensorflow.lite.python import schema_py_generated as schema

BUILTINS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
FLOAT_TOLERANCE = 2e-5  # of the largest magnitude


def reference(content, resolver="BUILTIN_REF"):
    kind = getattr(tf.lite.experimental.OpResolverType, resolver)
    interpreter = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=kind)
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, inputs):
    """One call of the main subgraph, through LiteRT's interface."""
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()]


def convert(function, samples, mode="float", module=None):
    """Convert a function of keyword arguments. `samples` is a list of dicts of arrays."""
    specs = {name: tf.TensorSpec(x.shape, x.dtype, name) for name, x in samples[0].items()}
    concrete = tf.function(function, autograph=False).get_concrete_function(**specs)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], module or tf.Module())
    return configure(converter, mode, samples).convert()


def configure(converter, mode, samples):
    ops = tf.lite.OpsSet
    if mode == "flex":
        converter.target_spec.supported_ops = [ops.TFLITE_BUILTINS, ops.SELECT_TF_OPS]
    elif mode != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if mode in ("int8", "int16"):
        converter.representative_dataset = lambda: iter(samples)
    if mode == "int16":
        wide = ops.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, ops.TFLITE_BUILTINS]
    return converter


def unpack(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def pack(model):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def op_names(content):
    return {
        code.customCode.decode() if code.customCode else BUILTINS[code.builtinCode]
        for code in unpack(content).operatorCodes
    }


def assert_same(got, want, tolerance=FLOAT_TOLERANCE):
    assert_close(got, want, tolerance)


def random_like(detail, random):
    dtype = np.dtype(detail["dtype"])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return random.integers(limits.min, limits.max, detail["shape"], dtype, endpoint=True)
    return random.standard_normal(detail["shape"]).astype(dtype)


def assert_matches(content, calls=1, tolerance=FLOAT_TOLERANCE, inputs=None):
    """Consecutive calls agree with the reference kernels, both optimised and plain."""
    oracle = reference(content)
    random = np.random.default_rng(0)
    details = oracle.get_input_details()
    feeds = [f"#{detail['index']}" for detail in details]
    fetches = [f"#{detail['index']}" for detail in oracle.get_output_details()]
    models = [runnel.load(content, inputs=feeds, outputs=fetches, plain=p) for p in (False, True)]
    for _ in range(calls):
        values = inputs or [random_like(detail, random) for detail in details]
        wanted = invoke(oracle, values)
        for model in models:
            got = model.run(dict(zip(feeds, values, strict=True)))
            for name, want in zip(fetches, wanted, strict=True):
                assert_same(got[name], want, tolerance)


Quant = collections.namedtuple("Quant", "scale zero axis", defaults=(0, 0))


class Writer:
    """Builds the files that today's converter does not make: older, rarer and damaged ones."""

    def __init__(self):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs, self.graph.outputs = [], []
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.operatorCodes, self.model.buffers = [], [schema.BufferT()]

    def tensor(self, dtype, shape=(), quant=None, variable=False):
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.graph.tensors)}"
        tensor.type = getattr(schema.TensorType, dtype.upper())
        tensor.shape, tensor.isVariable = list(shape), variable
        if quant:
            tensor.quantization = parameters = schema.QuantizationParametersT()
            parameters.scale = np.atleast_1d(quant.scale).tolist()
            parameters.zeroPoint = [quant.zero] * len(parameters.scale)
            parameters.quantizedDimension = quant.axis
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, *args):
        self.graph.inputs.append(self.tensor(*args))
        return self.graph.inputs[-1]

    def output(self, *args):
        self.graph.outputs.append(self.tensor(*args))
        return self.graph.outputs[-1]

    def constant(self, array, quant=None, dtype=None, shape=None):
        index = self.tensor(dtype or array.dtype.name, shape or array.shape, quant)
        self.graph.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
        return index

    def op(self, name, inputs, outputs, options=None, **fields):
        """`options` names a builtin's table, or holds a custom op's bytes."""
        code, op = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        op.opcodeIndex, op.inputs, op.outputs = len(self.model.operatorCodes), inputs, outputs
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode, op.customOptions = name, list(options or b"")
        elif options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, options + "Options")
            op.builtinOptions = getattr(schema, options + "OptionsT")()
            assert fields.keys() <= vars(op.builtinOptions).keys()
            vars(op.builtinOptions).update(fields)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(op)
        return self

    def content(self):
        return pack(self.model)

"""Rows for variables, optimisers, TensorArrays and Stacks, which only a Session can run alone."""

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import gen_data_flow_ops

from .drawing import Program, row


def after(effect):
    return tf.control_dependencies([effect])


def variable(value, name):
    """A handle that is ready once the variable holds the value."""
    handle = tf.raw_ops.VarHandleOp(dtype=value.dtype, shape=value.shape, shared_name=name)
    with after(tf.raw_ops.AssignVariableOp(resource=handle, value=value)):
        return tf.identity(handle)


def on_variables(d, values, operands, **attrs):
    """The op on variables and further operands: what it gives, then what the variables hold."""
    op, names = d.op, [argument.name for argument in d.definition.input_arg]

    def function(*tensors):
        handles = [variable(value, f"v{i}") for i, value in enumerate(tensors[: len(values)])]
        arguments = dict(zip(names, [*handles, *tensors[len(values) :]], strict=True))
        result = getattr(tf.raw_ops, op)(**arguments, **attrs)
        with after(result):
            held = [
                tf.raw_ops.ReadVariableOp(resource=each, dtype=tensors[0].dtype) for each in handles
            ]
        return held + [result] * tf.is_tensor(result)

    return Program(function, *values, *operands, eager=False)


@row("VarHandleOp", "ReadVariableOp")
def read(d):
    def function(x):
        return tf.raw_ops.ReadVariableOp(resource=variable(x, "v"), dtype=x.dtype)

    return Program(
        function, d.tensor(d.choice(tf.float32, tf.int64, tf.string), d.shape()), eager=False
    )


@row("VarIsInitializedOp", "VariableShape", "DisableCopyOnRead")
def describe(d):
    return on_variables(d, [d.tensor(tf.float32, d.shape())], [])


@row("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")
def assign(d):
    dtype, shape = d.choice(tf.float32, tf.int32), d.shape()
    return on_variables(d, [d.tensor(dtype, shape)], [d.tensor(dtype, shape)])


@row("ResourceCountUpTo")
def count_up(d):
    return on_variables(d, [d.tensor(tf.int64, [])], [], limit=3, T=tf.int64)


@row("ResourceGather", "ResourceGatherNd")
def gather(d):
    x = d.tensor(tf.float32, d.shape(1, 3, empty=False))
    indices = d.indices([*d.shape(1, 2, empty=False), 1], len(x))
    return on_variables(d, [x], [indices], dtype=tf.float32)


@row(
    *(f"ResourceScatter{kind}" for kind in ["Update", "Add", "Sub", "Mul", "Div", "Min", "Max"]),
    *(f"ResourceScatterNd{kind}" for kind in ["Update", "Add", "Sub", "Min", "Max"]),
)
def scatter(d):
    x, count = d.tensor(tf.float32, d.shape(1, 3, empty=False)), d.integer(1, 4)
    indices = d.indices([count, *[1] * ("Nd" in d.op)], len(x))
    return on_variables(d, [x], [indices, d.tensor(tf.float32, [count, *x.shape[1:]], 1, 3)])


@row("ResourceStridedSliceAssign")
def slice_assign(d):
    x, step = d.tensor(tf.float32, d.shape(1, 3, empty=False)), d.choice(1, 2, -1)
    bounds = [d.const([each]) for each in (0, 0, step)]
    update = d.tensor(tf.float32, x[::step].shape)
    return on_variables(d, [x], [*bounds, update], begin_mask=1, end_mask=1)


OPTIMISERS = [
    "Adadelta",
    "Adagrad",
    "AdagradV2",
    "CenteredRMSProp",
    "Ftrl",
    "FtrlV2",
    "KerasMomentum",
    "Momentum",
    "ProximalAdagrad",
    "ProximalGradientDescent",
    "RMSProp",
]


@row(
    *(f"Resource{form}Apply{name}" for form in ("", "Sparse") for name in OPTIMISERS),
    *(f"ResourceApply{name}" for name in ("AdaMax", "Adam", "AdamWithAmsgrad", "GradientDescent")),
)
def optimiser(d):
    shape = d.shape(1, 2, empty=False)
    rows = d.random.permutation(shape[0])[: d.integer(1, shape[0])]
    values, operands = [], []
    for argument in d.definition.input_arg:
        if argument.type == tf.resource.as_datatype_enum:
            values.append(
                d.tensor(tf.float32, shape, *((-0.5, 0.5) if argument.name == "mg" else (1, 2)))
            )
        elif argument.name in ("grad", "delta"):
            operands.append(
                d.tensor(tf.float32, [len(rows), *shape[1:]] if "Sparse" in d.op else shape)
            )
        elif argument.name == "indices":
            operands.append(rows)
        else:
            sign = -1 if argument.name == "lr_power" else 1
            operands.append(np.asarray(sign * d.random.uniform(0.1, 0.9), np.float32))
    attrs = d.attrs(
        use_nesterov=d.chance(), update_slots=d.chance(), multiply_linear_by_lr=d.chance()
    )
    return on_variables(d, values, operands, **attrs)


# ---- TensorArrays and Stacks. Their first versions are deprecated, and so only in old graphs. ----

ARRAY_STEPS = ["Write", "Read", "Scatter", "Gather", "Split", "Concat", "Size", "Close", "Grad"]


@row(
    *(f"TensorArray{step}{version}" for step in ("", *ARRAY_STEPS) for version in ("", "V2", "V3")),
    "TensorArrayPack",
    "TensorArrayUnpack",
)
def tensor_array(d):
    version = d.op[-2:] if d.op.endswith(("V2", "V3")) else ""
    x = d.tensor(tf.float32, d.shape(2, 3, empty=False))
    count, order = len(x), d.random.permutation(len(x)).astype(np.int32)

    def call(step, **arguments):
        return getattr(tf.raw_ops, f"TensorArray{step}{version}")(**arguments)

    def create(name):
        made = call(
            "", size=count, dtype=tf.float32, clear_after_read=False, tensor_array_name=name
        )
        return made if version == "V3" else (made, 0.0)

    def function(x, order):
        handle, flow = create("scattered")
        flow = call("Scatter", handle=handle, indices=order, value=x, flow_in=flow)
        ready = {"handle": handle, "flow_in": flow}
        results = [
            call("Read", index=order[0], dtype=tf.float32, **ready),
            call("Gather", indices=order[::-1], dtype=tf.float32, **ready),
            *call("Concat", dtype=tf.float32, **ready),
            call("Size", **ready),
        ]
        gradient = call("Grad", source="gradients", **ready)
        gradient = gradient[0] if version == "V3" else gradient
        for _ in range(2):
            flow = call("Write", handle=gradient, index=0, value=x[0], flow_in=flow)
        results.append(call("Read", handle=gradient, index=0, flow_in=flow, dtype=tf.float32))
        other, flow = create("split")
        flow = call("Split", handle=other, value=x, lengths=np.ones(count, np.int64), flow_in=flow)
        results.append(call("Read", handle=other, index=order[0], flow_in=flow, dtype=tf.float32))
        if not version:
            last, flow = create("unpacked")
            flow = call("Unpack", handle=last, value=x, flow_in=flow)
            results.append(call("Pack", handle=last, flow_in=flow, dtype=tf.float32))
        with tf.control_dependencies(results), after(call("Close", handle=other)):
            return [tf.identity(each) for each in results]

    return Program(function, x, order, eager=False, producer=None if version == "V3" else 15)


@row(*(f"Stack{step}{version}" for step in ("", "Push", "Pop", "Close") for version in ("", "V2")))
def stack(d):
    suffix = "_v2" * d.op.endswith("V2")

    def function(x, y):
        if suffix:
            handle = gen_data_flow_ops.stack_v2(-1, tf.float32)
        else:
            handle = tf.raw_ops.Stack(elem_type=tf.float32)
        push, pop, close = (
            getattr(gen_data_flow_ops, f"stack_{step}{suffix}") for step in ("push", "pop", "close")
        )
        with after(push(handle, x)), after(push(handle, y)):
            top = pop(handle, tf.float32)
        with after(top):
            below = pop(handle, tf.float32)
        with after(below), after(close(handle)):
            return tf.identity(top), tf.identity(below)

    shape = d.shape()
    return Program(function, d.tensor(tf.float32, shape), d.tensor(tf.float32, shape), eager=False)

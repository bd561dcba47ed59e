"""The ops that write variables, called several times, against TensorFlow."""

import numpy as np
import runnel
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

OPTIMIZERS = [
    *["Momentum", "KerasMomentum", "Adagrad", "AdagradV2", "Adadelta", "RMSProp"],
    *["CenteredRMSProp", "ProximalGradientDescent", "ProximalAdagrad", "Ftrl", "FtrlV2"],
]
UPDATES = ["Update", "Add", "Sub", "Min", "Max"]
OPS = [
    *[f"Resource{kind}Apply{name}" for name in OPTIMIZERS for kind in ("", "Sparse")],
    *[f"ResourceApply{name}" for name in ("GradientDescent", "Adam", "AdamWithAmsgrad", "AdaMax")],
    *[f"ResourceScatter{name}" for name in (*UPDATES, "Mul", "Div")],
    *[f"ResourceScatterNd{name}" for name in UPDATES],
    *["AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"],
]
SCALARS = {"lr_power": -0.5, "l1": 0.02, "l2": 0.03, "epsilon": 0.01}
FLAGS = ["use_nesterov", "multiply_linear_by_lr"]


class Writer:
    """One op, with a variable for each of its resources."""

    def __init__(self, op, flagged):
        self.definition = op_def_registry.get(op)
        self.attrs = {attr.name: flagged for attr in self.definition.attr if attr.name in FLAGS}
        self.variables = {
            argument.name: tf.Variable(np.full([4, 3], 0.5 + i, np.float32))
            for i, argument in enumerate(self.definition.input_arg)
            if argument.type == tf.resource.as_datatype_enum
        }

    def __call__(self, rows, indices):
        op = self.definition.name
        arguments = {name: variable.handle for name, variable in self.variables.items()}
        for i, name in enumerate(argument.name for argument in self.definition.input_arg):
            if name == "indices":
                arguments[name] = indices[:, None] if "Nd" in op else indices
            elif name in ("grad", "delta", "updates", "value"):
                arguments[name] = rows
            else:
                arguments.setdefault(name, SCALARS.get(name, 0.95 - 0.05 * i))
        getattr(tf.raw_ops, op)(**arguments, **self.attrs)
        return tf.stack(list(self.variables.values()))


def assert_same_calls(module, function, calls, folder):
    tf.saved_model.save(module, folder, signatures=function)
    model = runnel.load(folder)
    for feeds in calls:
        actual = model.run(feeds)
        for name, expected in function(**feeds).items():
            np.testing.assert_allclose(actual[name], expected, 1e-4, 1e-5, err_msg=name)


def test_writers_match_tensorflow(tmp_path):
    writers = {f"{op}_0": Writer(op, False) for op in OPS}
    writers |= {f"{op}_1": Writer(op, True) for op in OPS if writers[f"{op}_0"].attrs}
    module = tf.Module()
    module.kept = [each for writer in writers.values() for each in writer.variables.values()]

    @tf.function(input_signature=[tf.TensorSpec([4, 3]), tf.TensorSpec([4], tf.int32)])
    def step(rows, indices):
        return {name: writer(rows, indices) for name, writer in writers.items()}

    random = np.random.default_rng(0)
    calls = [
        {"rows": random.uniform(-1, 1, [4, 3]).astype(np.float32), "indices": np.int32(indices)}
        for indices in ([2, 0, 3, 1], [1, 3, 1, 0], [0, 0, 0, 2])
    ]
    assert_same_calls(module, step, calls, tmp_path)


def test_reads_see_writes_in_loops_and_branches(tmp_path):
    module = tf.Module()
    module.table = tf.Variable(np.arange(12, dtype=np.float32).reshape(4, 3))

    @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
    def step(n):
        before = module.table.read_value()
        for i in tf.range(n):
            if i % 2 == 0:
                module.table[i % 4, 1:].assign(module.table.sparse_read(n % 4)[:2] + 1)
            module.table.assign_add(before)
        corner = module.table.gather_nd([[3, 2]])
        shape = tf.raw_ops.VariableShape(input=module.table.handle)
        return {"before": before, "after": module.table.read_value(), "at": corner, "shape": shape}

    assert_same_calls(module, step, [{"n": np.int32(n)} for n in (3, 0, 5)], tmp_path)

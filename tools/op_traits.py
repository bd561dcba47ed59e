"""Print src/formats/tensorflow/op_traits.def from the op registry of the installed TensorFlow."""

import re
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import test_ops

# Families that have no place in inference on a CPU.
LEFT_OUT = re.compile(
    r"^_(?!Fused|SwitchN)|Dataset|TPU|Xla|Collective|Nccl|BoostedTrees|TensorForest|Summary|Reader"
    r"|Accumulator|Barrier|Stage|Stats|MultiDevice|Experimental|Sdca|SparseMatrix|SparseCore|DTensor"
    r"|^Risc|Rpc|Dedup|Tpu"
)


def describe_output(op: Any, output: Any) -> str:
    count = f"{output.number_attr}*" if output.number_attr else ""
    source = output.type_attr or output.type_list_attr
    count = "*" if output.type_list_attr else count
    default = next((a.default_value.type for a in op.attr if a.name == source), output.type)
    return f"{output.name}:{count}{source}" + (f"={default}" if default else "")


def describe_sources(op: Any) -> str:
    """The input arguments that give the attributes on which outputs depend."""
    wanted = {
        name for a in op.output_arg for name in (a.type_attr, a.number_attr, a.type_list_attr)
    }
    sources: dict[str, str] = {}
    for index, a in enumerate(op.input_arg):
        for kind, name in (("=", a.type_attr), ("#", a.number_attr), ("*", a.type_list_attr)):
            if name and name in wanted:
                sources.setdefault(name, f"{name}{kind}{index}")
    return " ".join(sources.values())


def main() -> None:
    ops = op_def_pb2.OpList.FromString(
        pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    )
    print("// Made by tools/op_traits.py; op_traits.h explains the rows, which are sorted.")
    for op in sorted(ops.op, key=lambda op: op.name):
        flags = ["STATEFUL"] * op.is_stateful
        flags += ["TAKES_REF"] * any(a.is_ref for a in op.input_arg)
        flags += ["GIVES_REF"] * any(a.is_ref for a in op.output_arg)
        outputs = " ".join(describe_output(op, output) for output in op.output_arg)
        sources = describe_sources(op)
        is_usual = not flags and re.fullmatch(r"\w+:T", outputs) and sources == "T=0"
        is_for_tests = hasattr(test_ops, op.name) and not hasattr(tf.raw_ops, op.name)
        if LEFT_OUT.search(op.name) or is_for_tests:
            continue
        if is_usual:
            print(f"USUAL({op.name})")
        else:
            print(f'ROW({op.name}, {" | ".join(flags) or 0}, "{outputs}", "{sources}")')


if __name__ == "__main__":
    main()

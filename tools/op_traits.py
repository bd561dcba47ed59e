"""Print src/formats/tensorflow/op_traits.def from the op registry of the installed TensorFlow."""

import re
from typing import Any

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

# Families that have no place in inference on a CPU.
LEFT_OUT = re.compile(
    r"^_(?!Fused|SwitchN)|Dataset|TPU|Xla|Collective|Nccl|BoostedTrees|TensorForest|Summary|Reader"
    r"|Accumulator|Barrier|Stage|Stats|MultiDevice|Experimental|Sdca|SparseMatrix|SparseCore|DTensor"
)


def describe_output(op: Any, output: Any) -> str:
    count = f"{output.number_attr}*" if output.number_attr else ""
    source = output.type_attr or output.type_list_attr
    default = next((a.default_value.type for a in op.attr if a.name == source), output.type)
    return f"{output.name}:{count}{source}" + (f"={default}" if default else "")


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
        if not LEFT_OUT.search(op.name) and (flags or not re.fullmatch(r"\w+:T", outputs)):
            print(f'ROW({op.name}, {" | ".join(flags) or 0}, "{outputs}")')


if __name__ == "__main__":
    main()

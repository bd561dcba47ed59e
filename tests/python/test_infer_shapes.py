"""`infer-shapes` beside TensorFlow's own pass, on TensorFlow's test file."""

import re

import tensorflow as tf

LEFT_OUT = re.compile(r"Xla|TPU|stablehlo|mhlo")
CAST = re.compile(r"tensor\.cast (\S+) : (.+) to (.+)")


def split_list(text):
    """At the commas outside any brackets."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "<({") - (letter in ">)}")
        if letter == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return [part.strip() for part in parts if part.strip()]


def result_types(text):
    """For each function that is in scope, the types that it returns."""
    found = {}
    for function in re.split(r"\n\s*func\.func ", text)[1:]:
        returned = re.findall(r"\n\s*(?:func\.)?return(?: [^:\n]*: (.*))?", function)
        if returned and not LEFT_OUT.search(function):
            name = re.search(r'@("[^"]*"|[^(]*)', function)[1]
            found[name] = split_list(re.sub(r" loc\(.*", "", returned[0]))
    return found


def facts(spelling):
    """What a type states, by where it states it."""
    stated = {}
    for depth, sizes in enumerate(re.findall(r"tensor<((?:[\d?*]+x)*)", spelling)):
        dims = sizes.split("x")[:-1]
        if dims != ["*"]:
            stated[depth, "rank"] = len(dims)
            stated |= {(depth, axis): size for axis, size in enumerate(dims) if size != "?"}
    return stated


def test_result_types_are_as_exact_as_tensorflows(shared, cli):
    text = (shared / "mlir/tensorflow/shape_inference.mlir").read_text()
    text = CAST.sub(r'"tf.Cast"(\1) : (\2) -> \3', text)
    theirs = result_types(tf.mlir.experimental.run_pass_pipeline(text, "tf-shape-inference"))
    ours = result_types(cli("opt", "-", "--passes", "infer-shapes", input=text).stdout)
    vaguer = []
    for name, types in theirs.items():
        for mine, other in zip(map(facts, ours[name]), map(facts, types), strict=True):
            assert all(mine[key] == other[key] for key in mine.keys() & other.keys()), name
            if other.keys() - mine.keys() and name not in vaguer:
                vaguer.append(name)
    print(f"{len(theirs) - len(vaguer)} of {len(theirs)} are as exact; not {vaguer}")
    assert len(vaguer) <= len(theirs) / 10, vaguer

"""The types that passes give, beside TensorFlow's own passes, on TensorFlow's test files."""

import re
from collections import defaultdict

import pytest
import tensorflow as tf

LEFT_OUT = re.compile(r"Xla|TPU|stablehlo|mhlo")
CAST = re.compile(r"tensor\.cast (\S+) : (.+) to (.+)")
DECOMPOSITIONS = [
    (
        *("decompose_optionals", "tf-decompose-optionals", "decompose-optionals"),
        {"as exact": 2, "no results": 6, "inlined": 5},
    ),
    (
        *("tensor_list_ops_decomposition", "tf-tensor-list-ops-decomposition", "decompose-lists"),
        {"as exact": 8, "a list as exact": 7, "no results": 10, "inlined": 1},
    ),
]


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


def functions(text):
    """The text of each function, by its name."""
    parts = re.split(r"\n\s*func\.func ", text)[1:]
    return {re.search(r'@("[^"]*"|[^(]*)', part)[1]: part for part in parts}


def in_scope(text):
    return [name for name, function in functions(text).items() if not LEFT_OUT.search(function)]


def result_types(text):
    """For each function, the types that it returns."""
    found = {}
    for name, function in functions(text).items():
        returned = re.findall(r"\n\s*(?:func\.)?return(?: [^:\n]*: (.*))?", function)
        if returned:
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


def is_as_exact(ours, theirs, name):
    """Fails where the types contradict one another."""
    pairs = list(zip(map(facts, ours), map(facts, theirs), strict=True))
    for mine, other in pairs:
        assert all(mine[key] == other[key] for key in mine.keys() & other.keys()), name
    return all(other.keys() <= mine.keys() for mine, other in pairs)


def test_result_types_are_as_exact_as_tensorflows(shared, cli):
    text = (shared / "mlir/tensorflow/shape_inference.mlir").read_text()
    text = CAST.sub(r'"tf.Cast"(\1) : (\2) -> \3', text)
    inferred = tf.mlir.experimental.run_pass_pipeline(text, "tf-shape-inference")
    theirs = result_types(inferred)
    ours = result_types(cli("opt", "-", "--passes", "infer-shapes", input=text).stdout)
    names = [name for name in in_scope(inferred) if name in theirs]
    vaguer = [name for name in names if not is_as_exact(ours[name], theirs[name], name)]
    print(f"{len(names) - len(vaguer)} of {len(names)} are as exact; not {vaguer}")
    assert len(names) == 134 and len(vaguer) <= 8, vaguer  # as docs/opt.md says


def compare_decomposed(ours, theirs, declared, name):
    """How our results stand to TensorFlow's. Fails where they contradict one another."""
    outcome = "as exact" if ours else "no results"
    # After the declared results, TensorFlow gives each list's length, and we each optional's flag.
    lengths, flags = theirs[len(declared) :], ours[len(declared) :]
    assert set(flags) <= {"tensor<i1>"} and set(lengths) <= {"tensor<1xi32>"}, name
    for mine, other, source in zip(ours, theirs, declared, strict=False):
        assert "variant" not in mine, name
        assert re.search(r"\w+>", mine)[0].split("x")[-1] in other, name
        if "variant" in other:
            # It leaves a public function that is only called alone.
            outcome, other = "a list as exact", re.sub(r".*<(.*)>>>", r"tensor<?x\1>", other)
        elif "variant" in source and lengths:
            # Its buffer has the list's capacity, and a length known only when it runs.
            outcome, other = "a list as exact", re.sub(r"<\d+x", "<?x", other)
        outcome = outcome if is_as_exact([mine], [other], name) else "vaguer"
    return outcome


@pytest.mark.parametrize(("file", "their_pass", "our_pass", "expected"), DECOMPOSITIONS)
def test_decomposed_types_beside_tensorflows(shared, cli, file, their_pass, our_pass, expected):
    outcomes = defaultdict(list)
    for text in (shared / f"mlir/tensorflow/{file}.mlir").read_text().split("// -----"):
        printed = cli("opt", "-", "--passes", our_pass, input=text).stdout
        assert not re.search(r'"tf\.\w*(TensorList|Optional)', printed), printed
        if "expected-error" in text:
            continue
        text = re.sub(r"//.*", "", text)
        theirs = result_types(tf.mlir.experimental.run_pass_pipeline(text, their_pass))
        ours, declared = result_types(printed), result_types(text)
        # The input sets the scope, since TensorFlow's pass brings in XLA ops of its own.
        for name in in_scope(text):
            if name in ours:
                outcome = compare_decomposed(ours[name], theirs[name], declared[name], name)
                outcomes[outcome].append(name)
            else:
                assert functions(text)[name].startswith("private"), name
                outcomes["inlined"].append(name)
    print(dict(outcomes))
    assert {outcome: len(names) for outcome, names in outcomes.items()} == expected, outcomes

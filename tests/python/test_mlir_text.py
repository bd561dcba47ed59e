"""The MLIR parser and printer, on TensorFlow's and LiteRT's own test files and at their limits."""

import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import runnel

MARKER = "\n// -----\n"


def split(text):
    return re.split(r"(?m)^// -----$", text)


@pytest.fixture(scope="module")
def chunks(shared):
    """Each chunk in scope, and whether TensorFlow parses it."""
    with open(shared / "mlir" / "index.tsv") as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["in_scope"] == "yes"]
    names = {row["file"] for row in rows}
    files = {name: split((shared / "mlir" / name).read_text()) for name in names}
    return [(files[row["file"]][int(row["chunk"])], row["tf_parses"] == "yes") for row in rows]


def reprint(cli, texts, *options):
    return split(cli("opt", "-", "--split-input-file", *options, input=MARKER.join(texts)).stdout)


def test_published_chunks_print_to_a_fixed_point(cli, chunks):
    printed = reprint(cli, [text for text, _ in chunks])
    assert len(printed) == len(chunks)
    assert reprint(cli, printed) == printed
    assert reprint(cli, reprint(cli, printed, "--generic")) == printed


@pytest.mark.slow
def test_tensorflow_reads_what_we_print(cli, chunks):
    import tensorflow as tf

    printed = reprint(cli, [text for text, tf_parses in chunks if tf_parses])
    faults = []
    for text in printed:
        try:
            tf.mlir.experimental.run_pass_pipeline(text, "")
        except tf.errors.OpError as error:
            faults.append(error.message)
    assert len(faults) <= len(printed) // 100, faults


def test_tensorflow_reads_a_printed_saved_model(cli, tmp_path):
    import tensorflow as tf

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(records):
        x = tf.io.parse_example(records, {"x": tf.io.FixedLenFeature([], tf.float32, 2.0)})["x"]
        y = tf.map_fn(lambda row: tf.cond(row > 1, lambda: row * module.total, lambda: row), x)
        return {"y": y + module.total.assign_add(1.0)}

    module = tf.Module()
    module.total = tf.Variable(3.0)
    tf.saved_model.save(module, tmp_path / "model", serve)
    for passes in ("", "infer-shapes", "tidy"):
        text = cli("opt", tmp_path / "model", "--passes", passes).stdout
        assert "tf.VarHandleOp" in tf.mlir.experimental.run_pass_pipeline(text, "")
        model = runnel.load(text.encode())
        assert [model(records=np.array([b""]))["y"].item() for _ in range(2)] == [10, 13]


@pytest.mark.slow
def test_printed_cases_give_the_same_outputs(cli, shared, tmp_path):
    for path in sorted(shared.glob("cases/*/*/case.json")):
        case, folder = json.loads(path.read_text()), tmp_path / "-".join(path.parts[-3:-1])
        folder.mkdir()
        for entry in path.parent.iterdir():
            if entry.name != "case.json":
                (folder / entry.name).symlink_to(entry)
        options = ["--tags", ",".join(case.pop("tags"))] if case.get("tags") else []
        cli("opt", path.parent / case["model"], *options, "-o", folder / "printed.mlir")
        (folder / "case.json").write_text(json.dumps({**case, "model": "printed.mlir"}))
    subprocess.run([sys.executable, shared / "cases" / "check.py", tmp_path], check=True)


DEEP = 100_000
BOMB = "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('"a.b"() ({' * DEEP, "limit of 100"),
        ("tf_executor.island wraps " * DEEP, "limit of 100"),
        ('"a.b"() {x = ' + "[" * DEEP, "limit of 200"),
        ("!t = " + "tensor<!tf_type.variant<" * DEEP, "limit of 200"),
        (f'#a0 = "{"x" * 1000}"\n' + BOMB, "expand past the limit"),
        ('"a.b"() {x = dense<"a"> : tensor<2000000000x!tf_type.string>}', "expand past the limit"),
        ('"a.b"() {x = dense<[1]> : tensor<2000000000xi64>}', "too few elements"),
        ('"a.b"() : () -> !a.b<\0>', "NUL byte"),
    ],
    ids=["regions", "islands", "arrays", "types", "aliases", "strings", "elements", "nul"],
)
def test_limits(cli, text, message):
    assert message in cli("opt", "-", input=text, status=1).stderr


def test_text_cut_anywhere_gives_a_message(cli, root):
    for name in ("attributes", "forms"):
        text = re.sub("//.*\n", "", (root / "tests/lit/text" / f"{name}.mlir").read_text())
        cuts = MARKER.join(text[:end] for end in range(len(text)))
        errors = cli("opt", "-", "--split-input-file", input=cuts, status=1).stderr
        count = int(re.search(r"(\d+) of its parts failed", errors)[1])
        assert len(re.findall(r"(?m)^runnel: <stdin>:\d+:\d+: ", errors)) == count


def test_line_ends_and_byte_order_mark(cli, root):
    text = (root / "tests/lit/text/forms.mlir").read_text()
    saved = "\ufeff" + text.replace("\n", "\r\n").replace("  ", "\t")
    assert cli("opt", "-", input=saved).stdout == cli("opt", "-", input=text).stdout

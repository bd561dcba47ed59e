"""`runnel run`: files in, files out, and what it says of bad ones."""

import csv
import json
import os
import shutil

import numpy as np
import pytest
import runnel
import tensorflow as tf
from support import typed

ROWS = np.arange(21, dtype=np.float32).reshape(7, 3) / 4 - 1


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    features = {
        "size": tf.io.FixedLenFeature([], tf.float32, -1),
        "name": tf.io.FixedLenFeature([], tf.string),
    }
    module = tf.Module()
    module.total = tf.Variable(0.0)
    signatures = {
        "serving_default": typed(lambda x: {"y": 2 * x}, x=([None, 3], tf.float32)),
        "named": typed(
            lambda age, city: {"next": age + 1, "city": city},
            age=([None], tf.int64),
            city=([None], tf.string),
        ),
        "add": typed(lambda n: {"total": module.total.assign_add(n)}, n=([], tf.float32)),
        "echo": typed(lambda text: {"text": text}, text=([None], tf.string)),
        "parse": typed(
            lambda examples: tf.io.parse_example(examples, features), examples=([None], tf.string)
        ),
    }
    folder = tmp_path_factory.mktemp("cli") / "model"
    tf.saved_model.save(module, str(folder), signatures)
    return folder


def test_a_picture_gets_top_scores(cli, root):
    digits = root / "examples/digits"
    lines = cli("run", digits / "model", "-i", digits / "seven.png").stdout.splitlines()
    assert "top scores" in lines[1] and lines[2].endswith("class 7") and len(lines) == 7


def test_a_folder_of_pictures_is_named_row_by_row(cli, root):
    digits = root / "examples/digits"
    row = json.loads(cli("run", digits / "model", "-i", digits, "--batch", 4).stdout)
    assert row["file"] == "seven.png" and np.argmax(row["digit"]) == 7


def test_each_row_that_a_picture_gives_has_its_name(cli, root, tmp_path):
    shutil.copy(root / "examples/digits/seven.png", tmp_path)
    (tmp_path / "m.mlir").write_text("""
      func.func @main(%x: tensor<1x2x1x1xf32>) -> tensor<2xf32> {
        %0 = "tf.Squeeze"(%x) : (tensor<1x2x1x1xf32>) -> tensor<2xf32>
        return %0 : tensor<2xf32>
      }""")
    run = "run", tmp_path / "m.mlir", "-i", tmp_path
    lines = cli(*run, "--batch", 1).stdout.splitlines()
    assert [json.loads(line)["file"] for line in lines] == ["seven.png"] * 2
    assert "--batch" in cli(*run, status=1).stderr


@pytest.mark.parametrize("batch", [[], ["--batch", 3]])
@pytest.mark.parametrize("rows", [ROWS, np.asfortranarray(ROWS), ROWS.astype(">f8")])
def test_npy_in_any_order(cli, model, tmp_path, rows, batch):
    np.save(tmp_path / "x.npy", rows)
    cli("run", model, "-i", tmp_path / "x.npy", "-o", tmp_path / "out.npz", *batch)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["y"], 2 * ROWS)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.npz", "x.npy"]


def test_floats_are_printed_short_and_exact(cli, model, tmp_path):
    rng = np.random.default_rng(0)
    rows = (rng.standard_normal((3000, 3)) * 10.0 ** rng.integers(-9, 9, (3000, 3))).astype("f4")
    np.savez(tmp_path / "in.npz", x=rows)
    printed = json.loads(cli("run", model, "-i", tmp_path / "in.npz", "--json").stdout)["y"]
    np.testing.assert_array_equal(np.float32(printed), 2 * rows)
    (tmp_path / "in.json").write_text("[[0.05, 1.5, -1e-9]]")
    assert "[[0.1, 3.0, -2e-09]]" in cli("run", model, "-i", tmp_path / "in.json", "--json").stdout


@pytest.mark.parametrize(
    "text",
    [
        "age,city\n31,Oslo\n4,=1+1\n",
        "\ufeffPeople\r\n\r\nCity;AGE;note\r\nOslo;31;x\r\n;;\r\n=1+1;4,0;\r\n",
    ],
)
def test_csv_columns_match_inputs_and_never_become_formulas(cli, model, tmp_path, text):
    (tmp_path / "in.csv").write_bytes(text.encode())
    files = "-i", tmp_path / "in.csv", "-o", tmp_path / "out.csv"
    cli("run", model, "--signature", "named", "--batch", 1, *files)
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [["city", "next"], ["Oslo", "32"], ["'=1+1", "5"]]


def test_columns_go_in_order_or_as_listed(cli, model, tmp_path):
    (tmp_path / "in.csv").write_text("id,a,b,c\nfirst,1,2,3\nsecond,4,5,6\n")
    run = "run", model, "-i", tmp_path / "in.csv", "--json"
    done = cli(*run)
    assert json.loads(done.stdout) == {"y": [[2, 4, 6], [8, 10, 12]]}
    assert '"a", "b", "c"' in done.stderr
    assert json.loads(cli(*run, "--columns", "C,a,b").stdout) == {"y": [[6, 2, 4], [12, 8, 10]]}
    assert 'no column is named "d"' in cli(*run, "--columns", "a,b,d", status=1).stderr


def test_a_long_file_with_quotes_here_and_there(cli, model, tmp_path):
    cities = ["Oslo", "a,b", 'say "x"', "two\nlines", "w" * 70000]
    picks = np.random.default_rng(0).choice(5, 20000, p=[0.9, 0.04, 0.03, 0.0298, 0.0002])
    rows = [[age, cities[pick]] for age, pick in enumerate(picks)]
    with open(tmp_path / "in.csv", "w", newline="") as file:
        csv.writer(file).writerows([["age", "city"], *rows])
    run = "run", model, "--signature", "named", "-i", tmp_path / "in.csv", "--batch", 999
    got = [json.loads(line) for line in cli(*run).stdout.splitlines()]
    assert [[row["next"] - 1, row["city"]] for row in got] == rows
    with open(tmp_path / "in.csv", "a") as file:
        file.write("x,y")
    assert f"line {20002 + np.sum(picks == 3)}:" in cli(*run, status=1).stderr


@pytest.mark.parametrize(
    "texts", [["one", "", "two", ""], ["so; then", "a|b", "plain", "more"], ["one", "two; three"]]
)
def test_one_column_of_text_keeps_every_row(cli, model, tmp_path, texts):
    with open(tmp_path / "in.csv", "w", newline="") as file:
        csv.writer(file).writerows([text] for text in ["text", *texts])
    done = cli("run", model, "--signature", "echo", "-i", tmp_path / "in.csv", "--json")
    assert json.loads(done.stdout) == {"text": texts}


@pytest.mark.parametrize(
    ("row", "cause"),
    [("NA,NA,NA", "not a plain number"), ('""', "missing"), ("1e999,2,3", "does not fit")],
)
def test_a_first_row_without_numbers_is_no_title(cli, model, tmp_path, row, cause):
    (tmp_path / "in.csv").write_text(f"a,b,c\n{row}\n1,2,3\n4,5,6\n")
    message = cli("run", model, "-i", tmp_path / "in.csv", status=1).stderr
    assert "line 2: column 1" in message and cause in message


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("[[1, 2.5, -3e-2], [0.1234567890123456789012, 16777217, NaN]]", True),
        ('{ "x" : [ [1,2,3] ] }', True),
        ("[[1, 2, Infinity]]", True),
        ("[[1, 2, 1e39]]", False),
        ("[[1, 2, 3], [4, 5]]", False),
        ("[[1, 2, 3], 4]", False),
        ("[[1, 2, 3]] 4", False),
        ('{"x": [[1, 2, 3]], "x": [[1, 2, 3]]}', False),
        ("{}", False),
    ],
)
def test_a_json_file_is_read_as_a_line_of_a_stream_is(cli, model, tmp_path, text, is_valid):
    (tmp_path / "in.json").write_text(text)
    status = 0 if is_valid else 1
    streamed = cli("run", model, "--stream", input=text, status=status).stdout
    done = cli("run", model, "-i", tmp_path / "in.json", "--json", status=status)
    assert done.stdout == (streamed if is_valid else "")


def test_json_as_powershell_saves_it(cli, model, tmp_path):
    (tmp_path / "in.json").write_text("[[1, 2, 3]]\r\n", "utf-16")
    assert cli("run", model, "-i", tmp_path / "in.json", "--json").stdout.startswith('{"y": [[2.0,')


def test_the_last_rows_fill_up_a_fixed_batch(cli, model, tmp_path):
    np.save(tmp_path / "x.npy", ROWS)
    fixed = "--shape", "x=4,3", "--batch", 4
    cli("run", model, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy", *fixed)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), 2 * ROWS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_labels_as_editors_save_them(cli, root, tmp_path, encoding):
    digits, labels = root / "examples/digits", tmp_path / "labels"
    run = "run", digits / "model", "-i", digits / "seven.png", "--labels", labels
    labels.write_bytes("a \rb\r \rc\rd\re\rf\rg\rseven \ri\rj\r\r".encode(encoding))
    done = cli(*run)
    assert 'class 7  "seven"' in done.stdout and "not used" not in done.stderr
    labels.write_bytes("a\nb\n".encode(encoding))
    assert "not used: it has 2 labels" in cli(*run).stderr


def test_a_bad_row_names_its_line_and_leaves_the_old_output(cli, model, tmp_path):
    (tmp_path / "in.csv").write_text("a,b,c\n1,2,3\n\n4,five,6\n")
    (tmp_path / "out.csv").write_text("old")
    done = cli(
        "run", model, "-i", tmp_path / "in.csv", "--batch", 1, "-o", tmp_path / "out.csv", status=1
    )
    assert 'line 4: column 2: "five"' in done.stderr
    assert (tmp_path / "out.csv").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_features_stand_for_examples(cli, model, tmp_path):
    records = [{"name": "a", "size": 2.5}, {"name": "b"}]
    want = {"name": ["a", "b"], "size": [2.5, -1]}
    (tmp_path / "in.json").write_text(json.dumps(records))
    (tmp_path / "in.csv").write_text("Name,size\na,2.5\nb,\n")
    for file in ("in.json", "in.csv"):
        done = cli("run", model, "--signature", "parse", "-i", tmp_path / file, "--json")
        assert json.loads(done.stdout) == want
    assert runnel.load(model, "parse")(records)["size"].tolist() == want["size"]
    assert "feature size  float32[]" in cli("inspect", model).stdout
    signatures = json.loads(cli("inspect", model, "--json").stdout)["signatures"]
    (examples,) = next(one["inputs"] for one in signatures if one["key"] == "parse")
    assert {"name": "size", "dtype": "float32", "shape": []} in examples["features"]


@pytest.mark.parametrize("compression", ["", "GZIP"])
def test_tfrecords(cli, model, tmp_path, compression):
    with tf.io.TFRecordWriter(str(tmp_path / "in.tfrecord"), compression) as writer:
        for name in (b"a", b"b", b"c"):
            example = tf.train.Example()
            example.features.feature["name"].bytes_list.value.append(name)
            writer.write(example.SerializeToString())
    done = cli("run", model, "--signature", "parse", "-i", tmp_path / "in.tfrecord", "--batch", 2)
    assert [json.loads(line)["name"] for line in done.stdout.splitlines()] == ["a", "b", "c"]


def test_a_stream_keeps_state_past_a_bad_line(cli, model):
    done = cli("run", model, "--signature", "add", "--stream", input='2\n[1]\n{"n": 3}\n', status=1)
    first, fault, last = map(json.loads, done.stdout.splitlines())
    assert (first, fault["line"], last) == ({"total": 2}, 2, {"total": 5})


def test_a_stream_that_cannot_be_read_is_a_fault(cli, model, tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    assert "standard input" in cli("run", model, "--stream", stdin=folder, status=1).stderr
    os.close(folder)


def test_faults_and_wrong_calls(cli, model, tmp_path):
    np.save(tmp_path / "x.npy", ROWS[0])
    message = cli("run", model, "-i", tmp_path / "x.npy", status=1).stderr
    assert 'input "x" wants float32[?,3], but' in message and "x.npy holds float32[3]" in message
    assert 'input "x" is missing' in cli("run", model, status=1).stderr
    for words in (["run"], ["run", model, "--fast"], ["run", model, "--threads", "x"], ["walk"]):
        assert "--help" in cli(*words, status=2).stderr
    assert "f32 or fast" in cli("run", model, "--precision", "f16", status=2).stderr
    assert "-json is not an option" in cli("run", model, "-json", status=2).stderr


def test_json_takes_nan_and_infinities_as_python_writes_them(cli, model):
    def answer(signature, value, status=0):
        words = "run", model, "--stream", "--signature", signature
        return json.loads(cli(*words, input=json.dumps(value), status=status).stdout)

    row = [np.nan, np.inf, -np.inf]
    np.testing.assert_array_equal(answer("serving_default", [row])["y"], [row])
    assert answer("add", -np.inf) == {"total": -np.inf}
    texts = ["NaN", '" Infinity \\', "NaN"]
    assert answer("echo", texts) == {"text": texts}
    assert answer("parse", {"name": "NaN", "size": np.inf}) == {"name": ["NaN"], "size": [np.inf]}
    assert "is no int64" in answer("named", {"age": [np.nan], "city": ["a"]}, 1)["error"]


@pytest.mark.parametrize("batch", [[], ["--batch", 1], ["--batch", 4], ["--batch", 100]])
def test_a_row_that_the_model_rejects_names_its_line(cli, model, tmp_path, batch):
    (tmp_path / "x.csv").write_text("size,name\n\n" + "1,a\n" * 6 + "2,\n3,b\n4,\n")
    done = cli("run", model, "--signature", "parse", "-i", tmp_path / "x.csv", *batch, status=1)
    assert "x.csv: line 9: " in done.stderr and '"name" is required' in done.stderr


@pytest.mark.parametrize(
    ("signature", "name", "contents", "cause"),
    [
        ("named", "x.csv", b"age,city\n1,K\xf6ln\n", "line 2: column 2: the text is not UTF-8"),
        ("named", "x.csv", b"age,town\n1,Rome\n", "x.csv has no column of that name"),
        ("named", "x.json", b'{"age": ["1"]}', "is no int64, but text in quotes"),
        ("named", "x.json", b'{"age": [null]}', "is no int64, but null"),
        ("parse", "x.tfrecord", b"", "--batch N"),
    ],
)
def test_a_refusal_says_what_is_wrong(cli, model, tmp_path, signature, name, contents, cause):
    (tmp_path / name).write_bytes(contents)
    done = cli("run", model, "--signature", signature, "-i", tmp_path / name, status=1)
    assert cause in done.stderr


def test_what_a_folder_holds_besides_pictures_is_counted(cli, root, tmp_path):
    shutil.copy(root / "examples/digits/seven.png", tmp_path)
    for name in ".hidden", "a.webp", "b.gif":
        (tmp_path / name).touch()
    done = cli("run", root / "examples/digits/model", "-i", tmp_path, "--batch", 4)
    assert 'leaving out "a.webp"' in done.stderr and "and 1 more" in done.stderr

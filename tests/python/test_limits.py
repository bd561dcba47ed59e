"""Small files that ask for endless memory or work are refused, within caps on both."""

import re
import resource

import numpy as np
import pytest
import runnel
from endless import F, main, mlir_tower
from mlir_graph import Function
from support import SANITIZED, cap_processor
from text_graphs import INPUT, function, node, tower

GIB = 1 << 30


def caps():
    cap_processor(60 if SANITIZED else 10)
    if not SANITIZED:  # it reserves terabytes
        resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB))


def huge_workspace():
    f = Function()
    wide = f.BroadcastTo(f.input(), [40_000, 40_000])
    return f.text(f.Sum(f.Softmax(f.Cumsum(wide, 0)), [0, 1]))


def huge_weights():
    matrix = "tensor<40000x40000xf32>"
    return f"""func.func @main(%x: tensor<1x40000xf32>) -> tensor<*xf32> {{
      %w = "tf.Const"() {{value = dense<1.0> : {matrix}}} : () -> {matrix}
      %y = "tf.MatMul"(%x, %w) : (tensor<1x40000xf32>, {matrix}) -> tensor<*xf32>
      return %y : tensor<*xf32> }}"""


def doubled(op):
    """Each op is modest beside its operand, and so tempts the folder."""
    f = Function()
    x, value = f.input(), f.constant([1.0, 2.0])
    for _ in range(40):
        value = op(f, value)
    return f.text(f.Mul(x, value))


def longest_list():
    """Lists of any length are small until they are stacked."""
    f = Function()
    x, variant = f.input(), "!tf_type.variant"
    length = f.Cast(f.AddV2(f.Mul(x, 0.0), 2e9), element="i32")
    blank = f.TensorListReserve(-1, length, element=variant, element_dtype=1)
    grown = f.TensorListSetItem(blank, 3, x, resize_if_index_out_of_bounds=True)
    return f.text(f.TensorListStack(grown, -1, element="f32")).replace("dtype = 1", "dtype = f32")


def doubled_strings():
    text = "tensor<!tf_type.string>"
    lines = [f'%0 = "tf.Const"() {{value = dense<"ab"> : {text}}} : () -> {text}']
    join = '%{1} = "tf.StringJoin"(%{0}, %{0}) : ({2}, {2}) -> {2}'
    lines += [join.format(i, i + 1, text) for i in range(60)]
    return f"func.func @main() -> {text} {{ {' '.join(lines)} return %60 : {text} }}"


def squared_strings():
    text = "tensor<!tf_type.string>"
    replace = '%{1} = "tf.RegexReplace"(%{0}, %p, %{0}) : ({2}, {2}, {2}) -> {2}'
    return f"""func.func @main() -> {text} {{
      %p = "tf.Const"() {{value = dense<"a"> : {text}}} : () -> {text}
      %0 = "tf.Const"() {{value = dense<"{"a" * 1000}"> : {text}}} : () -> {text}
      {replace.format(0, 1, text)} {replace.format(1, 2, text)} return %2 : {text} }}"""


def doubled_aliases():
    return "#a0 = [1]\n" + "".join(f"#a{i + 1} = [#a{i}, #a{i}]\n" for i in range(60))


def nested_branches(depth):
    body = f'"tf.Yield"(%x) : ({F}) -> ()'
    for level in range(depth):
        other = f'"tf.Yield"(%x) : ({F}) -> ()'
        body = f'%r{level} = "tf.IfRegion"(%x) ({{ {body} }}, {{ {other} }}) : ({F}) -> {F} '
        body += f'"tf.Yield"(%r{level}) : ({F}) -> ()' if level < depth - 1 else ""
    return main(f"{body} return %r{depth - 1} : {F}")


REFUSALS = {
    "list.mlir": (longest_list, "the call needs at least .* past the limit of"),
    "workspace.mlir": (huge_workspace, "the call needs at least .* past the limit of"),
    "weights.mlir": (huge_weights, "the model needs at least .* past the limit of"),
    "folds.mlir": (lambda: doubled(lambda f, x: f.ConcatV2(x, x, 0)), "elements|the call needs"),
    "replaced.mlir": (squared_strings, "needs at least .* past the limit of"),
    "aliases.mlir": (doubled_aliases, "alias"),
    "axes.mlir": (lambda: doubled(lambda f, x: f.ExpandDims(x, 0)), "limit of 12"),
    "regions.mlir": (lambda: nested_branches(5000), "nest deeper"),
    "attributes.mlir": (lambda: main("", "attributes {a = " + "[" * 10**5), "nest deeper"),
    "types.mlir": (lambda: "func.func @f(%x: " + "tuple<" * 10**5, "nest deeper"),
    "calls.mlir": (lambda: mlir_tower(5000, 1), "nested"),
    "inlined.mlir": (lambda: mlir_tower(40, 2), "once its functions are inlined"),
    "recursive.pbtxt": (lambda: INPUT + node("y", "f", "x") + function("f", ["f"]), "recursive"),
    "calls.pbtxt": (lambda: INPUT + tower(5000, 1), "nested"),
    "inlined.pbtxt": (lambda: INPUT + tower(40, 2), "once its functions are inlined"),
    "messages.pbtxt": (lambda: INPUT + "a {" * 10**5, "messages are nested"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals_by_default(cli, tmp_path, name):
    make, cause = REFUSALS[name]
    (tmp_path / name).write_text(make())
    done = cli("bench", tmp_path / name, "--threads", 1, status=1, preexec_fn=caps)
    assert re.search(cause, done.stderr), done.stderr


@pytest.mark.parametrize("command", [["inspect"], ["opt", "--passes", "lower"]])
def test_looking_inside_has_limits_too(cli, tmp_path, monkeypatch, command):
    (tmp_path / "m.mlir").write_text(doubled_strings())
    monkeypatch.setenv("RUNNEL_MAX_MEMORY", "30M")
    done = cli(*command, tmp_path / "m.mlir", status=1, preexec_fn=caps)
    assert "past the limit of 30.0 MiB" in done.stderr


def test_too_many_nodes(cli, tmp_path):
    nodes = (b"\n\x17\n\x07%07d\x12\x03Neg\x1a\x07%07d" % (i, i + 1) for i in range(2**20 + 2))
    (tmp_path / "m.pb").write_bytes(b"".join(nodes))
    done = cli("bench", tmp_path / "m.pb", "--fetch", "0000000", status=1, preexec_fn=caps)
    assert "1048576" in done.stderr


def test_the_limit_on_memory_is_the_users_to_set(monkeypatch):
    with pytest.raises(runnel.Error, match="the model needs .* limit of 30.0 MiB"):
        runnel.load(doubled_strings().encode(), max_memory=30 << 20)
    f = Function()
    text = f.text(f.Cumsum(f.Fill(f.input(1, element="i32"), 1.0, element="f32"), 0)).encode()
    monkeypatch.setenv("RUNNEL_MAX_MEMORY", "20M")
    model = runnel.load(text)
    for _ in range(3):  # a refusal leaves the session as it was
        with pytest.raises(runnel.Error, match="the call needs .* limit of 20.0 MiB"):
            model(np.int32([6 << 20]))
        assert model(np.int32([1 << 20]))["output_0"][-1] == 1 << 20
    assert runnel.load(text, max_memory=GIB)(np.int32([6 << 20]))["output_0"][-1] == 6 << 20
    monkeypatch.setenv("RUNNEL_MAX_MEMORY", "plenty")
    with pytest.raises(runnel.Error, match="RUNNEL_MAX_MEMORY must be a size"):
        runnel.load(text)


def test_keys_made_to_collide(cli, tmp_path):
    """Without its seed, the hash of ops/host/key_index.c is zero for each of these."""

    def inverse(factor):
        return np.uint64(pow(factor, -1, 1 << 64))

    keys = np.arange(400_000, dtype=np.uint64) * inverse(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(29) ^ keys >> np.uint64(58)) * inverse(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> np.uint64(32)).view(np.int64)
    np.save(tmp_path / "x.npy", keys)
    f = Function()
    unique = f.Unique(f.input(None, element="i64"), results=["i64", "i32"])
    (tmp_path / "m.mlir").write_text(f.text(unique))
    files = ["-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz"]
    cli("run", tmp_path / "m.mlir", *files, preexec_fn=caps)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["output_0"], keys)


def test_the_coefficients_of_a_jpeg_file_count_as_memory():
    """A progressive file is held whole, however small the picture that is asked of it."""

    def segment(marker, body):
        return bytes([0xFF, marker, 0, len(body) + 2]) + body

    file = (
        b"\xff\xd8"
        + segment(0xDB, b"\0" + b"\1" * 64)
        + segment(0xC2, b"\x08" + (8000).to_bytes(2, "big") * 2 + b"\1\1\x11\0")
        + segment(0xC4, b"\0\1" + bytes(16))
        + segment(0xDA, b"\1\1\0\0\0\0")
        + b"\xff\xd9"
    )
    f = Function()
    picture = f.DecodeJpeg(f.input(element="!tf_type.string"), ratio=8, element="ui8")
    text, contents = f.text(picture).encode(), np.array(file, object)
    assert runnel.load(text)(contents)["output_0"].shape == (1000, 1000, 1)
    with pytest.raises(runnel.Error, match="past the limit of 50.0 MiB"):
        runnel.load(text, max_memory=50 << 20)(contents)


def test_strings_in_another_case_count_as_memory():
    f = Function()
    texts = f.BroadcastTo(f.input(element="!tf_type.string"), [1000])
    lengths = f.StringLength(f.StringUpper(texts, encoding="utf-8"), element="i32")
    model = runnel.load(f.text(lengths).encode(), max_memory=4 << 20)
    assert model(np.array("é".encode(), object))["output_0"][-1] == 2
    with pytest.raises(runnel.Error, match="past the limit of 4.0 MiB"):
        model(np.array("é".encode() * 5000, object))


def test_a_table_outlives_an_insertion_that_is_refused():
    table = 'name = "t", key_dtype = !tf_type.string, value_dtype = i64, mutable = true'
    keys, values = "tensor<?x!tf_type.string>", "tensor<?xi64>"
    text = f"""func.func @main(%new: {keys}, %values: {values}, %old: {keys})
        -> (tensor<i64>, {values}) {{
      "rn.table_insert"(%new, %values) {{{table}}} : ({keys}, {values}) -> ()
      %none = "tf.Const"() {{value = dense<-1> : tensor<i64>}} : () -> tensor<i64>
      %size = "rn.table_size"() {{{table}}} : () -> tensor<i64>
      %found = "rn.table_find"(%old, %none) {{{table}}} : ({keys}, tensor<i64>) -> {values}
      return %size, %found : tensor<i64>, {values} }}"""
    model = runnel.load(text.encode(), max_memory=4 << 20)
    both = np.array([b"a", b"b" * (5 << 20)], object)
    with pytest.raises(runnel.Error, match="past the limit of 4.0 MiB"):
        model(arg0=both, arg1=np.int64([1, 2]), arg2=both[:0])
    size, found = model(arg0=both[:0], arg1=np.int64([]), arg2=both).values()
    assert (size, found.tolist()) == (1, [1, -1])

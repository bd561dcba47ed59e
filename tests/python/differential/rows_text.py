"""Rows for strings, Unicode, hashing, tables and tf.Example."""

import base64

import numpy as np
import tensorflow as tf

from .drawing import INDICES, Case, Program, Sized, row

PIECES = ["a", "Bc", " ", "  ", ",", "é", "Σ", "日本", "😀", "12", "-", "\t", "ß", "x" * 23]


def strings(items, shape):
    array = np.empty(len(items), object)
    array[:] = [item.encode() if isinstance(item, str) else item for item in items]
    return array.reshape(shape)


def text(d, shape, pieces=PIECES):
    count = int(np.prod(shape))
    return strings(
        ["".join(d.choice(*pieces) for _ in range(d.integer(0, 6))) for _ in range(count)], shape
    )


def among(d, shape, *options):
    return strings([d.choice(*options) for _ in range(int(np.prod(shape)))], shape)


def one(item):
    return strings([item], [])


@row("StringStrip", "StringLower", "StringUpper", "StringLength", "EncodeBase64")
def each_string(d):
    attrs = d.attrs(
        encoding=d.choice("", "utf-8"), unit=d.choice("BYTE", "UTF8_CHAR"), pad=d.chance()
    )
    return d.inputs(text(d, d.shape(0, 2)), **attrs)


@row("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
def hash_bucket(d):
    attrs = d.attrs(num_buckets=d.choice(7, 2**40), key=[d.integer(0, 99), 2**50])
    return d.inputs(text(d, d.shape(0, 2)), **attrs)


@row("Fingerprint")
def fingerprint(d):
    shape = d.shape(1, 3)
    data = text(d, shape) if d.chance() else d.tensor(d.choice(tf.float32, tf.uint8), shape)
    return d.inputs(data, d.const("farmhash64", tf.string))


@row("DecodeBase64")
def decode_base64(d):
    encoded = [base64.urlsafe_b64encode(item) for item in text(d, [d.size()])]
    kept = [d.choice(item, item.rstrip(b"=")) + b"!" * d.chance(0.03) for item in encoded]
    return d.inputs(strings(kept, [-1] if kept else [0]))


@row("AsString")
def as_string(d):
    dtype = d.dtype()
    attrs = {"width": d.choice(-1, -1, 8), "fill": d.choice("", "", "0", "-")}
    if dtype.is_floating or dtype.is_complex:
        style = d.integer(0, 2)
        attrs |= {"precision": d.choice(-1, 0, 3), "scientific": style == 1, "shortest": style == 2}
    return d.inputs(d.tensor(dtype, d.shape(0, 2), -1000, 1000, special=True), **attrs)


@row("StringToNumber")
def string_to_number(d):
    dtype = d.dtype("out_type")
    good = ["12", " 7 ", "0", "2147483647"] + ["-3"] * (not dtype.is_unsigned)
    good += ["1e3", "-.5", "inf", "nan", "0x10"] * dtype.is_floating
    bad = ["", "1x", "1.5", "99999999999999999999"] * d.chance(0.2)
    return d.inputs(among(d, d.shape(0, 2), *good, *bad), out_type=dtype)


@row("StringJoin")
def string_join(d):
    shape = d.shape(0, 2)
    parts = [text(d, d.choice(shape, [])) for _ in range(d.integer(1, 3))]
    return d.inputs(parts, separator=d.choice("", ", "))


@row("ReduceJoin")
def reduce_join(d):
    x = text(d, d.shape(1, 3))
    return d.inputs(x, d.const(d.axes(x.ndim)), keep_dims=d.chance(), separator=d.choice("", "+"))


@row("UnsortedSegmentJoin")
def segment_join(d):
    x, count = text(d, d.shape(1, 2, empty=False)), d.integer(1, 4)
    return d.inputs(x, d.indices(x.shape[:1], count), d.either(count), separator="|")


@row("Substr")
def substr(d):
    shape, dtype = d.shape(0, 2, empty=False), d.choice(*INDICES)
    bounds = d.choice([], shape)
    x = strings([item + b"abcd" for item in text(d, shape).ravel()], shape)
    position, length = (
        d.tensor(dtype, bounds, -3, 3 + d.chance(0.2)),
        d.tensor(dtype, bounds, -1, 6),
    )
    return d.inputs(x, position, length, unit=d.choice("BYTE", "UTF8_CHAR"))


@row("StringSplit", "StringSplitV2")
def string_split(d):
    attrs = d.attrs(skip_empty=d.chance(), maxsplit=d.choice(-1, 1, 2))
    return d.inputs(text(d, [d.size()]), one(d.choice("", " ", ",", ", ")), **attrs)


def splits(d, total, dtype=tf.int64):
    cuts = sorted(d.integer(0, total) for _ in range(d.integer(0, 3)))
    return np.array([0, *cuts, total], dtype.as_numpy_dtype)


@row("StringNGrams", spoil=False)
def n_grams(d):
    count = d.size()
    return d.inputs(
        text(d, [count]),
        splits(d, count, d.choice(*INDICES)),
        separator=" ",
        ngram_widths=d.choice([1], [2], [1, 3]),
        left_pad="<",
        right_pad=">",
        pad_width=d.choice(0, 0, 1, -1),
        preserve_short_sequences=d.chance(),
    )


@row("StringFormat")
def string_format(d):
    parts = [d.tensor(d.choice(tf.int32, tf.string, tf.bool), d.shape(0, 3)) for _ in range(2)]
    return d.inputs(parts, template="{} and {}", placeholder="{}", summarize=d.choice(3, 1, -1))


@row("RegexReplace", "StaticRegexReplace", "RegexFullMatch", "StaticRegexFullMatch")
def regex(d):
    given = {"pattern": d.choice(r"\s+", "[a-c]*", r"(\d)(\d)", r"\p{Han}.*", "", ".*", "(")}
    if "Replace" in d.op:
        given["rewrite"] = d.choice("", "_", r"<\0>")
    if "Static" not in d.op:
        given = {name: one(value) for name, value in given.items()}
    return {"input": text(d, d.shape(0, 2))} | given | d.attrs(replace_global=d.chance())


def damaged_text(d, shape):
    def damage():
        return d.choice(b"", b"", b"", b"", b"\xff", b"\xe6\x97", b"\x01")

    return strings([damage() + item + damage() for item in text(d, shape).ravel()], shape)


def error_attrs(d):
    return d.attrs(
        errors=d.choice("replace", "replace", "ignore", "strict"),
        replacement_char=d.choice(65533, 63),
        replace_control_characters=d.chance(0.3),
    )


@row("UnicodeDecode", "UnicodeDecodeWithOffsets")
def unicode_decode(d):
    x = damaged_text(d, d.shape(0, 2))
    # TensorFlow aborts on offsets with int32 splits.
    dtype = tf.int64 if "Offsets" in d.op else d.choice(*INDICES)
    return d.inputs(x, input_encoding="UTF-8", Tsplits=dtype, **error_attrs(d))


ENCODINGS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")


@row("UnicodeTranscode")
def unicode_transcode(d):
    encodings = {"input_encoding": "UTF-8", "output_encoding": d.choice(*ENCODINGS)}
    return d.inputs(damaged_text(d, d.shape(0, 2)), **encodings, **error_attrs(d))


def code_points(d, shape):
    return d.random.choice([65, 32, 0xE9, 0x3A3, 0x416, 0x65E5, 0x1F600, 0xD800], shape).astype(
        np.int32
    )


@row("UnicodeEncode", spoil=False)
def unicode_encode(d):
    count = d.size()
    attrs = error_attrs(d) | {"output_encoding": d.choice(*ENCODINGS)}
    inputs = d.inputs(code_points(d, [count]), splits(d, count), **attrs)
    # Under "ignore" TensorFlow 2.19 writes surrogates out as malformed text. 2.22 drops them, and
    # both drop -1.
    points = np.where(inputs["input_values"] == 0xD800, -1, inputs["input_values"])
    return Case(
        inputs, reference=lambda: tf.raw_ops.UnicodeEncode(**inputs | {"input_values": points})
    )


@row("UnicodeScript")
def unicode_script(d):
    return d.inputs(code_points(d, d.shape(1, 2)))


@row("DecodeRaw", "DecodePaddedRaw", spoil=False)
def decode_raw(d):
    dtype = d.choice(tf.uint8, tf.int16, tf.int32, tf.int64)
    size, shape = dtype.size * d.integer(1, 3), d.shape(0, 2, empty=False)
    padded = "Padded" in d.op
    items = [
        d.random.bytes(d.integer(0, 30) if padded else size) for _ in range(int(np.prod(shape)))
    ]
    length = [d.either(size)] * padded
    return d.inputs(strings(items, shape), *length, out_type=dtype, little_endian=d.chance())


@row("DecodeCSV", spoil=False)
def decode_csv(d):
    fields = (("1", " -2", ""), ("0.5", "1e2", "", "NA"), ("a", '"b,c"', '"d""e"', ""))
    lines = [",".join(d.choice(*each) for each in fields) + "," * d.chance(0.03) for _ in range(4)]
    defaults = [
        np.array([7], np.int32),
        np.array([1.5] * d.chance(0.9), np.float32),
        strings(["z"], [1]),
    ]
    return d.inputs(strings(lines, [4]), defaults, na_value="NA")


# ---- Tables ----

TABLES = {
    "HashTable": ("InitializeTable", "LookupTableImport"),
    "MutableHashTable": ("LookupTableInsert", "LookupTableImport"),
    "MutableHashTableOfTensors": ("LookupTableInsert",),
    "MutableDenseHashTable": ("LookupTableInsert",),
}
TABLE_USES = "InitializeTable LookupTableImport LookupTableInsert LookupTableFind LookupTableSize"


@row(
    *(
        f"{op}{version}"
        for op in (*list(TABLES)[:-1], *TABLE_USES.split())
        for version in ("", "V2")
    ),
    "MutableDenseHashTableV2",
    *["LookupTableExport", "LookupTableExportV2", "LookupTableRemoveV2"],
)
def table(d):
    version = "V2" * d.op.endswith("V2")
    op = d.op.removesuffix("V2")
    fitting = [kind for kind, fillers in TABLES.items() if op == kind or op in fillers]
    # TensorFlow no longer has a kernel for the first version of the dense table.
    fitting = [kind for kind in fitting if version or "Dense" not in kind]
    kind = d.choice(*fitting) if fitting else "MutableHashTable"
    filler = op if op in TABLES[kind] else TABLES[kind][0]
    key_type, value_type = d.choice((tf.string, tf.int64), (tf.int64, tf.float32))
    row_shape = [2] * ("Tensors" in kind)
    keys = np.arange(1, d.integer(2, 6)) * 3
    asked = d.tensor(tf.int64, d.shape(1, 1 if "Dense" in kind else 2), 1, 9)
    if key_type == tf.string:
        keys, asked = (each.astype("S").astype(object) for each in (keys, asked))
    attrs = {"key_dtype": key_type, "value_dtype": value_type}
    if "Dense" in kind:
        del attrs["key_dtype"]
    if row_shape:
        attrs["value_shape"] = row_shape

    def function(keys, values, asked, default):
        def call(name, **arguments):
            return getattr(tf.raw_ops, name + version)(**arguments)

        marks = {"empty_key": 0, "deleted_key": -1}
        marks = {
            n: tf.constant(str(k) if key_type == tf.string else k, key_type)
            for n, k in marks.items()
        }
        handle = call(kind, **attrs, **(marks if "Dense" in kind else {}))
        done = call(filler, table_handle=handle, keys=keys, values=values)
        if op == "LookupTableRemove":
            with tf.control_dependencies([done]):
                done = call(op, table_handle=handle, keys=keys[:1])
        with tf.control_dependencies([done]):
            if op == "LookupTableExport":
                return tf.reduce_max(
                    call(op, table_handle=handle, Tkeys=key_type, Tvalues=value_type)[1]
                )
            found = call("LookupTableFind", table_handle=handle, keys=asked, default_value=default)
            return found, call("LookupTableSize", table_handle=handle)

    values = d.tensor(value_type, [len(keys), *row_shape])
    return Program(
        function, keys, values, asked, Sized(d.tensor(value_type, row_shape)), eager=False
    )


# ---- tf.Example ----

KINDS = {"f": tf.float32, "i": tf.int64, "s": tf.string}


def feature(d, dtype, count):
    values = d.tensor(dtype, [count]).tolist()
    field = {tf.float32: "float_list", tf.int64: "int64_list", tf.string: "bytes_list"}[dtype]
    return tf.train.Feature(**{field: {"value": values}})


def features(d):
    """Each kind as a pair that may be missing, and as a list of any length."""
    found = {}
    for letter, dtype in KINDS.items():
        if d.chance(0.8):
            found[f"pair_{letter}"] = feature(d, dtype, 2 + d.chance(0.01))
        if d.chance(0.8):
            found[f"list_{letter}"] = feature(d, dtype, d.integer(0, 3))
    return tf.train.Features(feature=found)


def example(d):
    return tf.train.Example(features=features(d)).SerializeToString() + b"\xff" * d.chance(0.01)


@row("ParseExample", "ParseExampleV2", "ParseSingleExample", spoil=False)
def parse_example(d):
    sparse, dense, padded = (d.choice(*KINDS) for _ in range(3))
    given = {
        "sparse_keys": [f"list_{sparse}"],
        "sparse_types": [KINDS[sparse]],
        "dense_keys": [f"pair_{dense}", f"list_{padded}"][: 1 + (padded != sparse)],
        "dense_defaults": [d.tensor(KINDS[dense], [2]), d.tensor(KINDS[padded], [])][
            : 1 + (padded != sparse)
        ],
        "dense_shapes": [tf.TensorShape([2]), tf.TensorShape([None])][: 1 + (padded != sparse)],
    }
    if d.op == "ParseSingleExample":
        return given | {"serialized": one(example(d)), "num_sparse": 1}
    shape = d.shape(d.op == "ParseExample", 1)
    given["serialized"] = strings([example(d) for _ in range(int(np.prod(shape)))], shape)
    given["names"] = d.const([], tf.string)
    keys = ("sparse_keys", "dense_keys")
    if d.op == "ParseExample":
        return given | {name: [d.const(key, tf.string) for key in given[name]] for name in keys}
    ragged = [letter for letter in KINDS if letter not in (sparse, padded)][0]
    arguments = (
        given
        | {name: d.const(given[name], tf.string) for name in keys}
        | {
            "num_sparse": 1,
            "ragged_keys": d.const([f"list_{ragged}"], tf.string),
            "ragged_value_types": [KINDS[ragged]],
            "ragged_split_types": [d.choice(*INDICES)],
        }
    )
    # The last output holds the row splits, which a single example does not have.
    return Case(arguments, outputs=tuple(range(4 + len(given["dense_keys"]) + len(shape))))


@row("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")
def parse_sequence_example(d):
    op, letter = d.op, d.choice(*KINDS)
    dtype = KINDS[letter]

    def serialized():
        lists = {
            name: tf.train.FeatureList(
                feature=[
                    feature(d, dtype, count or d.integer(0, 2)) for _ in range(d.integer(0, 3))
                ]
            )
            for name, count in (("dense", 2), ("sparse", None))
        }
        message = tf.train.SequenceExample(
            context=features(d), feature_lists={"feature_list": lists}
        )
        return message.SerializeToString()

    default = d.tensor(dtype, [2])

    def function(records):
        if op == "ParseSequenceExampleV2":
            context = {f"pair_{letter}": tf.io.FixedLenFeature([2], dtype, default.tolist())}
            lists = {
                "dense": tf.io.FixedLenSequenceFeature([2], dtype),
                "sparse": tf.io.VarLenFeature(dtype),
            }
            return tf.nest.flatten(
                tf.io.parse_sequence_example(records, context, lists), expand_composites=True
            )
        counts = {
            "Ncontext_sparse": 1,
            "Ncontext_dense": 1,
            "Nfeature_list_sparse": 1,
            "Nfeature_list_dense": 1,
        }
        return getattr(tf.raw_ops, op)(
            serialized=records,
            debug_name=tf.constant([] if records.shape.rank else "", tf.string),
            feature_list_dense_missing_assumed_empty=[],
            context_dense_defaults=[default],
            context_sparse_keys=[f"list_{letter}"],
            context_dense_keys=[f"pair_{letter}"],
            feature_list_sparse_keys=["sparse"],
            feature_list_dense_keys=["dense"],
            context_sparse_types=[dtype],
            feature_list_dense_types=[dtype],
            context_dense_shapes=[[2]],
            feature_list_sparse_types=[dtype],
            feature_list_dense_shapes=[[2]],
            **(counts if records.shape.rank else {}),
        )

    shape = [] if "Single" in op else [d.integer(1, 3)]
    return Program(function, strings([serialized() for _ in range(int(np.prod(shape)))], shape))


@row("SerializeTensor")
def serialize_tensor(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(0, 3)))


@row("ParseTensor", spoil=False)
def parse_tensor(d):
    dtype = d.choice(tf.float32, tf.float16, tf.int8, tf.int64, tf.bool, tf.complex64, tf.string)
    x = d.tensor(dtype, d.shape(0, 3))
    listed = tf.make_tensor_proto(x.flat[:1].tolist(), dtype, x.shape) if x.size else None
    whole = tf.io.serialize_tensor(x).numpy()
    data = d.choice(whole, whole, whole[:-1], listed.SerializeToString() if listed else b"")
    wanted = d.choice(dtype, dtype, dtype, tf.uint8)
    shape = d.choice(None, [None] * x.ndim, x.shape, [*x.shape, 1])

    def parse(serialized):
        parsed = tf.io.parse_tensor(serialized, wanted)
        return tf.reshape(parsed, [-1]) if shape is None else tf.ensure_shape(parsed, shape)

    return Program(parse, np.array(data, object))

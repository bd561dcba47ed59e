"""Saved models made with the libraries for text, features and state, against TensorFlow."""

import numpy as np
import pytest
import runnel
import tensorflow as tf
import tf_keras
from support import numbered

WORDS = np.array([b"The cat, the hat!", "Ünïcode [and] ΣΟΦΟΣ".encode(), b"", b"a cat\\sat"], object)
columns = tf.feature_column
layers = tf_keras.layers


def examples():
    rows = []
    for i, sentence in enumerate(WORDS):
        example = tf.train.Example()
        example.features.feature["age"].float_list.value.append(10 * i)
        example.features.feature["words"].bytes_list.value.extend(sentence.split())
        example.features.feature["weights"].float_list.value.extend(
            range(1, len(sentence.split()) + 1)
        )
        example.features.feature["ids"].int64_list.value.extend(range(i))
        example.features.feature["places"].int64_list.value.append(3 - i)
        rows.append(example.SerializeToString())
    return np.array(rows, object)


def feature_columns(module):
    words = columns.categorical_column_with_vocabulary_list(
        "words", ["cat", "the"], num_oov_buckets=2
    )
    ages = columns.bucketized_column(columns.numeric_column("age"), [5, 25])
    ids = columns.categorical_column_with_identity("ids", 4)
    chosen = [
        ages,
        columns.indicator_column(columns.weighted_categorical_column(words, "weights")),
        columns.embedding_column(columns.weighted_categorical_column(words, "weights"), 3, "sqrtn"),
        columns.embedding_column(columns.crossed_column([words, ages, ids], 11), 5),
        columns.indicator_column(ids),
    ]
    module.layer = layers.DenseFeatures(chosen)
    return lambda x: module.layer(
        tf.io.parse_example(x, columns.make_parse_example_spec(chosen))
    ), examples()


def ragged_features(module):
    spec = {
        "ids": tf.io.RaggedFeature(tf.int64),
        "s": tf.io.SparseFeature("places", "age", tf.float32, 4),
    }

    def function(x):
        parsed = tf.io.parse_example(x, spec)
        ids = tf.concat([parsed["ids"], parsed["ids"][:, ::-1] + 1], 1)
        return ids.to_tensor(), tf.reduce_sum(ids, 1), tf.sparse.to_dense(parsed["s"])

    return function, examples()


def vectorisation(module):
    module.layers = [
        layers.TextVectorization(output_mode=mode, ngrams=2) for mode in ("int", "tf_idf")
    ]
    for layer in module.layers:
        layer.adapt(WORDS)
    return lambda x: [layer(x) for layer in module.layers], WORDS


def crossing(module):
    module.layers = layers.HashedCrossing(7, "one_hot"), layers.Hashing(9, salt=[1, 2])
    return lambda x: (module.layers[0]((x, x[::-1])), module.layers[1](x)), WORDS


def ragged_rows(module):
    def function(x):
        words = tf.strings.split(tf.strings.lower(x, "utf-8"))
        spec = tf.RaggedTensorSpec([None], tf.string, 0)
        rows = tf.map_fn(lambda row: row[::-1], words, fn_output_signature=spec)
        letters = tf.strings.unicode_split(words, "UTF-8")
        return rows.to_tensor(), tf.strings.reduce_join(letters[:, :, :2], 2).to_tensor()

    return function, WORDS


def character_classes(module):
    patterns = r"[,!\]\\]", "[^a-z]", "[[:punct:]]", "[a][t]"
    return lambda x: [
        tf.strings.regex_replace(x, p, r) for p in patterns for r in ("", "_", r"<\0>")
    ], WORDS


def saved_tables(module):
    module.plain = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    module.dense = tf.lookup.experimental.DenseHashTable(
        tf.string, tf.int64, -1, "<empty>", "<gone>"
    )
    tables = module.plain, module.dense
    for table in tables:
        table.insert(WORDS[:2], tf.constant([5, 6], tf.int64))

    def function(x):
        found = [table.lookup(x) for table in tables]
        for table, values in zip(tables, found, strict=True):
            table.insert(x, values + 10)
            table.remove(x[:1])
        return found + [table.size() for table in tables]

    return function, WORDS


def generator(module):
    module.generator = tf.random.Generator.from_seed(3)
    return lambda x: module.generator.normal(tf.shape(x)), WORDS


def sets(module):
    def function(x):
        a, b = tf.strings.split(x).to_sparse(), tf.strings.split(x[::-1]).to_sparse()
        both = tf.sets.intersection(a, b), tf.sets.union(a, b), tf.sets.difference(x[:, None], b)
        return [tf.sparse.to_dense(one) for one in both] + [tf.sets.size(a)]

    return function, WORDS


@pytest.mark.parametrize(
    "make",
    [
        feature_columns,
        ragged_features,
        vectorisation,
        crossing,
        ragged_rows,
        character_classes,
        saved_tables,
        generator,
        sets,
    ],
)
def test_two_calls_match_tensorflow(make, tmp_path):
    module = tf.Module()
    function, x = make(module)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def call(x):
        return numbered(function(x))

    tf.saved_model.save(module, str(tmp_path), call)
    model = runnel.load(tmp_path)
    for rows in (x, x[1:]):
        got = model(x=rows)
        for name, expected in call(rows).items():
            if expected.dtype.is_floating:
                np.testing.assert_allclose(got[name], expected, rtol=1e-5, atol=1e-6, strict=True)
            else:
                np.testing.assert_array_equal(got[name], expected.numpy(), strict=True)

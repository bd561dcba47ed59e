"""Times text, table and signal ops beside TensorFlow, at two sizes to show how they grow."""

import pathlib
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import runnel
import tensorflow as tf
from case import assert_close
from measuring import least_seconds
from numpy.typing import NDArray

Job = tuple[str, Callable[[tf.Tensor], tf.Tensor], NDArray[Any], object]


def words(count: int, vocabulary: int) -> NDArray[Any]:
    numbers = np.random.default_rng(0).integers(0, vocabulary, count)
    return np.array([b"Word%d" % number for number in numbers], object)


def example(i: int) -> bytes:
    message = tf.train.Example()
    message.features.feature["x"].float_list.value.extend([i] * 4)
    message.features.feature["w"].bytes_list.value.extend([b"a", b"b"])
    return bytes(message.SerializeToString())


def parse(x: tf.Tensor) -> tf.Tensor:
    spec = {"x": tf.io.FixedLenFeature([4], tf.float32), "w": tf.io.VarLenFeature(tf.string)}
    return tf.io.parse_example(x, spec)["x"]


def jobs(count: int, folder: pathlib.Path) -> Iterator[Job]:
    """A vocabulary has ten words for each input string."""
    file = folder / "vocabulary.txt"
    file.write_text("".join(f"Word{i}\n" for i in range(10 * count)))
    lines = tf.lookup.TextFileInitializer(str(file), tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(lines, -1)
    tokens = words(count, 10 * count)
    sentences = tokens + b", and then " + tokens[::-1] + b"!"
    size = tf.strings.length
    yield "vocabulary", table.lookup, tokens, table
    yield "hash", lambda x: tf.strings.to_hash_bucket_fast(x, 1000), tokens, None
    yield "unique", lambda x: tf.unique(x)[1], tokens, None
    yield "lower", lambda x: size(tf.strings.lower(x)), sentences, None
    yield "regex", lambda x: size(tf.strings.regex_replace(x, "[,!]", "")), sentences, None
    yield (
        "n-grams",
        lambda x: size(tf.strings.ngrams(tf.strings.split(x), 2).to_tensor()),
        sentences,
        None,
    )
    yield "unicode", lambda x: tf.strings.unicode_decode(x, "UTF-8").values, sentences, None
    yield (
        "examples",
        parse,
        np.array([example(i) for i in range(100)] * (count // 100), object),
        None,
    )
    frames = np.random.default_rng(0).normal(size=(count // 100, 400)).astype(np.float32)
    yield "rfft", tf.signal.rfft, frames, None


def measure(job: Job, folder: pathlib.Path) -> str:
    name, function, x, kept = job
    module = tf.Module()
    module.kept = kept
    spec = tf.TensorSpec([None, *x.shape[1:]], tf.as_dtype(x.dtype), "x")
    call = tf.function(lambda x: {"y": function(x)}, autograph=False).get_concrete_function(spec)
    tf.saved_model.save(module, str(folder / name), call)
    start = time.perf_counter()
    model = runnel.load(folder / name, threads=1)
    load = time.perf_counter() - start
    expected = call(tf.constant(x))["y"].numpy()
    check = assert_close if name == "rfft" else np.testing.assert_array_equal
    check(model(x=x)["y"], expected)
    ours, theirs = map(least_seconds, (lambda: model(x=x), lambda: call(tf.constant(x))))
    return f"| {name} | {len(x):,} | {load * 1e3:.0f} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} |"


def main() -> None:
    print("| Job | Rows | Load, ms | Runnel, ms | TensorFlow, ms |\n|---|--:|--:|--:|--:|")
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            for job in jobs(count, pathlib.Path(folder)):
                print(measure(job, pathlib.Path(folder)), flush=True)


if __name__ == "__main__":
    main()

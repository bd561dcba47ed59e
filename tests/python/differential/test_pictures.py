"""Every form of PNG and BMP file with every number of channels, against TensorFlow's pixels."""

import itertools

import pytest
import tensorflow as tf

from .drawing import Case, Draw
from .harness import Node, assert_same, runnel_outcome, tensorflow_outcome
from .picture_files import PNG_FORMATS, PNG_GAMMAS, bitmap, png
from .rows_text import one


def compare(op, contents, **attrs):
    """Returns whether TensorFlow decodes the file."""
    node = Node(op, Case({"contents": one(contents), **attrs}))
    expected, actual = tensorflow_outcome(node), runnel_outcome(node.graph())
    assert isinstance(actual, Exception) == isinstance(expected, Exception), (
        attrs,
        actual,
        expected,
    )
    if isinstance(expected, Exception):
        return False
    assert_same(actual[0], expected[0], 1)
    return True


@pytest.mark.parametrize("form", PNG_FORMATS, ids=str)
def test_png(form):
    d = Draw("DecodePng", PNG_FORMATS.index(form))
    for gamma, transparent in itertools.product(PNG_GAMMAS, (False, True)):
        contents = png(d, form, gamma, transparent)
        for channels, dtype in itertools.product((0, 1, 3, 4), (tf.uint8, tf.uint16)):
            assert compare("DecodePng", contents, channels=channels, dtype=dtype)
    assert not compare("DecodePng", contents[:-20])


@pytest.mark.parametrize("stored", [1, 3, 4])
def test_bmp(stored):
    d = Draw("DecodeBmp", stored)
    for width, top_down, channels in itertools.product((1, 2, 3, 4), (False, True), (0, 3, 4)):
        contents = bitmap(d.tensor(tf.uint8, [3, width, stored], 0, 255), top_down)
        assert compare("DecodeBmp", contents, channels=channels)

"""Cases for every supported op: the rows of the differential test, drawn at a chosen size."""

import importlib
import math
import pathlib
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

TESTS = pathlib.Path(__file__).parents[1] / "tests/python"
sys.path.insert(0, str(TESTS))
drawing = importlib.import_module("differential.drawing")
harness = importlib.import_module("differential.harness")
for path in sorted(TESTS.glob("differential/rows_*.py")):
    importlib.import_module(f"differential.{path.stem}")

TYPES = (tf.float32, tf.int32, tf.int64, tf.int8, tf.string)
SMALL_SIDE = 5
# A large draw grows until it reads and writes so many elements, or takes TensorFlow so long.
LARGE_ELEMENTS = 1_000_000
LARGE_SECONDS = 0.02
STRING_WEIGHT = 16
SEEDS = 6
# TensorFlow crashes on these draws, whose operands are all of one type.
LEFT_OUT = {"SparseCrossHashed"}


class SizedDraw(drawing.Draw):  # type: ignore[name-defined]
    """Valid operands of one type, whose free sizes are a little over `side`."""

    def __init__(self, op: str, seed: int, wanted: Any, side: int) -> None:
        super().__init__(op, seed)
        # Choices have a generator of their own, so that they stay the same as the data grows.
        self.choices = np.random.default_rng([seed, *op.encode()])
        self.wanted, self.side, self.has_wanted = wanted, side, False

    def integer(self, low: int, high: int) -> int:
        return int(low + self.choices.random() * (high + 1 - low))

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self.choices.random() < 0.5) if probability == 0.5 else probability > 0.5

    def choice(self, *options: Any) -> Any:
        types = [option for option in options if isinstance(option, tf.DType)]
        if self.wanted in types and not set(types) <= set(drawing.INDICES):
            self.has_wanted = True
            return self.wanted
        if tf.complex64 in types:
            return tf.complex64
        if any(isinstance(option, float) for option in options):  # no density of zero
            options = tuple(option for option in options if option != 0)
        return super().choice(*options)

    def dtype(self, attr: str = "T", among: Any = drawing.EVERY_TYPE) -> Any:
        types = [dtype for dtype in drawing.kernel_types(self.op, attr) if dtype in among]
        self.has_wanted |= self.wanted in types
        return next(t for t in (self.wanted, *TYPES, tf.complex64, *types) if t in types)

    def size(self, empty: bool = True) -> int:
        return self.side + self.integer(0, self.side // 8)

    def shape(self, low: int = 0, high: int = 4, empty: bool = True) -> list[int]:
        return [self.size() for _ in range(max(low, min(high, 2)))]

    def axes(self, rank: int) -> list[int]:
        return [self.axis(rank)] if rank else []

    def tensor(
        self, dtype: Any, shape: Any, low: float = -4, high: float = 4, special: bool = False
    ) -> Any:
        return super().tensor(dtype, shape, low, high)

    def either(self, value: Any, dtype: Any = tf.int32) -> Any:
        return drawing.Sized(np.asarray(value, dtype.as_numpy_dtype))


def weight(array: Any) -> int:
    array = np.asarray(array)
    return int(array.size * (STRING_WEIGHT if array.dtype.kind in "OS" else 1))


class Drawn:
    """One draw, as a graph that TensorFlow has run. Raises where TensorFlow rejects it."""

    def __init__(self, draw: SizedDraw) -> None:
        row = drawing.ROWS[draw.op].draw(draw)
        self.draw = draw
        if isinstance(row, drawing.Program):
            subject = harness.Traced(draw.op, row)
            self.needs_session = not row.eager
        else:
            # Without its reference, an op that TensorFlow has no kernel for is rejected.
            case = row if isinstance(row, drawing.Case) else drawing.Case(row)
            subject = harness.Node(draw.op, drawing.Case(case.arguments, outputs=case.outputs))
            self.needs_session = bool(subject.definition.deprecation.version)
        start = time.thread_time()
        results = subject.expected()
        self.seconds = time.thread_time() - start if isinstance(subject, harness.Node) else 0
        self.graph = subject.graph()
        self.graph.feeds = {name: np.array(x, order="C") for name, x in self.graph.feeds.items()}
        self.needs_session |= bool(self.graph.definition.library.function)
        if draw.side == SMALL_SIDE:  # a graph is checked more strictly than an eager op
            with tf.Graph().as_default():
                tf.import_graph_def(self.graph.definition)
        if not any(map(weight, results)):
            raise ValueError("the results are empty")
        self.elements = sum(map(weight, [*self.graph.feeds.values(), *results]))


def grown(small: Drawn, seed: int) -> Drawn | None:
    """The same draw at a large size, if its sizes follow the side."""
    last, factor = small, 2.0
    while last.elements < 0.7 * LARGE_ELEMENTS and last.seconds < LARGE_SECONDS:
        draw = last.draw
        larger = Drawn(SizedDraw(draw.op, seed, draw.wanted, math.ceil(draw.side * factor)))
        if larger.elements < 1.05 * last.elements and larger.draw.side > 40 * SMALL_SIDE:
            return last if last.elements > LARGE_ELEMENTS / 4 else None
        degree = math.log(larger.elements / last.elements, larger.draw.side / draw.side)
        last, factor = larger, min(6, (LARGE_ELEMENTS / larger.elements) ** (1 / max(degree, 1)))
    return last


def draws_of(op: str, wanted: Any) -> dict[str, Drawn]:
    """A small and a large draw; only the first for an op on a few elements, such as shapes."""
    found: dict[str, Drawn] = {}
    for seed in range(SEEDS):
        draw = SizedDraw(op, seed, wanted, SMALL_SIDE)
        try:
            small = Drawn(draw)
            if not draw.has_wanted and wanted != TYPES[0]:
                break
            found.setdefault("small", small)
            if large := grown(small, seed):
                return {"small": small, "large": large}
        except (tf.errors.OpError, ValueError):
            continue
    return found


def all_draws(pattern: Any) -> Iterator[tuple[str, str, Drawn]]:
    """The name, size and draw of each op that matches, for each type that it takes."""
    for op in filter(pattern.search, sorted(set(drawing.ROWS) - LEFT_OUT)):
        for wanted in TYPES:
            for size, drawn in draws_of(op, wanted).items():
                yield f"{op} {wanted.name}" if drawn.draw.has_wanted else op, size, drawn

"""Seeded random graphs over tensors of any rank and type: movement, reductions, loops and more.

Most values are small whole numbers, which every order of arithmetic gives exactly. Only those
reach comparisons and the like, so ties are many and no rounding can tip one.
"""

import dataclasses
import math

import numpy as np
from mlir_graph import Function, Value

MAX_ELEMENTS, MAX_RANK, MAX_WHOLE, MAX_ROUNDED = 40_000, 5, 2**20, 200
DTYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}


@dataclasses.dataclass(frozen=True)
class Tensor:
    value: Value
    shape: tuple
    bound: float  # of its magnitude
    is_whole: bool = True

    def become(self, value, shape=None, **changes):
        shape = self.shape if shape is None else tuple(map(int, shape))
        return dataclasses.replace(self, value=value, shape=shape, **changes)


def edited(shape, axis, *sizes):
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


class RandomTensors:
    """Each step maps a tensor to a new one, or gives None where it does not apply."""

    def __init__(self, seed, name="main", is_fixed=False):
        self.random = np.random.default_rng(seed)
        self.f = Function(name, is_typed=True)
        self.shape = tuple(self.size() for _ in range(self.pick(1, 2, 2, 3, 3, 4)))
        while math.prod(self.shape) > MAX_ELEMENTS:
            self.shape = self.shape[1:]
        free = 0 if is_fixed else self.pick(0, 0, 0.4, 1)
        x = self.f.input(*(None if self.chance(free) else n for n in self.shape))
        self.tensors, self.depth = [Tensor(x, self.shape, 4)], 0
        self.steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        self.steps += [self.add_arithmetic] * 4 + [self.add_transpose, self.add_product]
        for _ in range(self.pick(2, 4, 8, 16)):
            x = self.tensors[-1] if self.chance(0.8) else self.pick(*self.tensors)
            self.tensors.append(self.step(x))
        results = [self.tensors[-1], *(self.pick(*self.tensors) for _ in range(self.pick(0, 0, 2)))]
        self.text = self.f.text(*(x.value for x in results))

    def draw_input(self):
        return self.whole(*self.shape)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return bool(self.random.random() < probability)

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def size(self):
        return self.pick(1, 1, 2, 3, 4, 5, 8, 9, 16, 17, 33, 70, 130)

    def axis(self, x):
        return self.integer(0, len(x.shape) - 1)

    def whole(self, *shape, element="f32"):
        return np.asarray(self.random.integers(-4, 5, shape), DTYPES[element])

    def number(self, x, number):
        return np.asarray(number, DTYPES[x.value.element])

    def tamed(self, x):
        """Small enough for the next step to stay exact, or well conditioned."""
        if not x.is_whole:
            return x if x.bound < MAX_ROUNDED else x.become(self.f.Tanh(x.value), bound=1)
        if x.bound**2 < MAX_WHOLE:
            return x
        if self.chance(0.5):
            return x.become(self.f.FloorMod(x.value, self.number(x, 11)), bound=11)
        low = self.f.Minimum(x.value, self.number(x, 30))
        return x.become(self.f.Maximum(low, self.number(x, -30)), bound=30)

    def step(self, x):
        while True:
            lines = len(self.f.lines)
            y = self.pick(*self.steps)(x) if x.shape else self.add_new_axis(x)
            fits = y and math.prod(y.shape) <= MAX_ELEMENTS and len(y.shape) <= MAX_RANK
            if fits and y.bound < (8 * MAX_WHOLE if y.is_whole else 20 * MAX_ROUNDED):
                return self.tamed(y)
            del self.f.lines[lines:]

    def partner(self, x, shape=None):
        """An earlier tensor or a constant: of `shape`, or else one that broadcasts with x."""

        def fits(t):
            pairs = zip(t.shape[::-1], x.shape[::-1], strict=False)
            return t.shape == shape if shape else all(a == b or 1 in (a, b) for a, b in pairs)

        others = [t for t in self.tensors if t.value.element == x.value.element and fits(t)]
        if others and self.chance(0.6):
            return self.pick(*others)
        sizes = [self.pick(n, n, 1) for n in x.shape[self.integer(0, len(x.shape)) :]]
        data = self.whole(*(shape or sizes), element=x.value.element)
        return Tensor(self.f.constant(data), data.shape, 4)

    def joined(self, value, shape, bound, *parts):
        return Tensor(value, tuple(shape), bound, all(part.is_whole for part in parts))

    # Elements

    def add_arithmetic(self, x):
        a, b = [x, self.partner(x)][:: self.pick(1, -1)]
        name = self.pick("AddV2", "Sub", "Mul", "Maximum", "Minimum", "SquaredDifference")
        bounds = {"Mul": a.bound * b.bound, "SquaredDifference": (a.bound + b.bound) ** 2}
        bound, shape = bounds.get(name, a.bound + b.bound), np.broadcast_shapes(a.shape, b.shape)
        return self.joined(self.f.op(name, a.value, b.value), shape, bound, a, b)

    def add_function(self, x):
        if x.value.element[0] == "f" and self.chance(0.3):
            name = self.pick("Tanh", "Sigmoid", "Erf", "Softsign", "Softmax", "Softplus", "Elu")
            return x.become(self.f.op(name, x.value), bound=x.bound + 1, is_whole=False)
        return x.become(self.f.op(self.pick("Neg", "Abs", "Relu", "Relu6"), x.value))

    def add_division(self, x):
        divisor = self.number(x, self.pick(1, 2, 3, -2, -7))
        name = self.pick("FloorMod", "FloorDiv" if x.value.element[0] == "i" else "Mod")
        return x.is_whole and x.become(self.f.op(name, x.value, divisor), bound=max(x.bound, 7))

    def add_select(self, x):
        other, name = self.partner(x), self.pick("Less", "GreaterEqual", "Equal", "NotEqual")
        test = self.f.op(name, x.value, other.value, element="i1")
        shape, element = np.broadcast_shapes(x.shape, other.shape), x.value.element
        if self.chance(0.3):
            chosen = self.f.Cast(test, element=element)
        else:
            chosen = self.f.SelectV2(test, other.value, self.f.Neg(x.value), element=element)
        return x.is_whole and other.is_whole and Tensor(chosen, shape, x.bound + other.bound)

    def add_cast(self, x):
        element = self.pick("f32", "f32", "f32", "i32", "i32", "i64", "f64")
        return x.is_whole and x.become(self.f.Cast(x.value, element=element))

    # Movement

    def add_new_axis(self, x):
        axis = self.integer(0, len(x.shape))
        return x.become(self.f.ExpandDims(x.value, axis), (*x.shape[:axis], 1, *x.shape[axis:]))

    def add_reshape(self, x):
        axis = self.axis(x)
        count = math.prod(x.shape[axis : axis + 2])
        factor = self.pick(*(n for n in range(1, 20) if count % n == 0))
        middle = self.pick((count,), (factor, count // factor), (count // factor, factor))
        shape = (*x.shape[:axis], *middle, *x.shape[axis + 2 :])
        return x.become(self.f.Reshape(x.value, edited(shape, axis, -1)), shape)

    def add_transpose(self, x):
        order = self.random.permutation(len(x.shape)).tolist()
        return x.become(self.f.Transpose(x.value, order), [x.shape[i] for i in order])

    def add_slice(self, x):
        slices = []
        for n in x.shape:
            low, stride = self.integer(0, n // 2), self.pick(1, 1, 1, 2, -1, -3)
            high = self.integer(low, n - 1)
            ends = (low, high + 1) if stride > 0 else (high, low - n - 1)
            slices.append(self.pick((0, n, 1), (*ends, stride)))
        shape = [len(range(n)[slice(*part)]) for n, part in zip(x.shape, slices, strict=True)]
        return x.become(self.f.StridedSlice(x.value, *zip(*slices, strict=True)), shape)

    def add_pad(self, x):
        pads = [[self.pick(0, 0, min(2, n - 1)) for _ in "ab"] for n in x.shape]
        value = self.pick(
            lambda: self.f.PadV2(x.value, pads, self.number(x, self.pick(0, -3))),
            lambda: self.f.MirrorPad(x.value, pads, mode=self.pick("REFLECT", "SYMMETRIC")),
        )()
        return x.become(value, np.add(x.shape, np.sum(pads, 1)), bound=max(x.bound, 3))

    def add_concat(self, x):
        axis = self.axis(x)
        shapes = [edited(x.shape, axis, self.pick(x.shape[axis], 1, 3)) for _ in "ab"]
        parts = [x, *(self.partner(x, shape) for shape in shapes[: self.pick(1, 2)])]
        parts = parts[:: self.pick(1, -1)]
        value = self.f.ConcatV2(*(part.value for part in parts), axis)
        shape = edited(x.shape, axis, sum(part.shape[axis] for part in parts))
        return self.joined(value, shape, max(part.bound for part in parts), *parts)

    def add_repeat(self, x):
        if 1 in x.shape and self.chance(0.7):
            shape = [self.size() if n == 1 else n for n in x.shape]
            return x.become(self.f.BroadcastTo(x.value, shape), shape)
        times = [self.pick(1, 1, 2, 3) for _ in x.shape]
        return x.become(self.f.Tile(x.value, times), np.multiply(x.shape, times))

    def add_gather(self, x):
        axis, sizes = self.axis(x), self.pick((), (self.size(),), (2, 3))
        indices = np.asarray(self.random.integers(0, x.shape[axis], sizes), np.int32)
        return x.become(self.f.GatherV2(x.value, indices, axis), edited(x.shape, axis, *sizes))

    def add_lookup(self, x):
        indices = self.f.FloorMod(self.f.Cast(x.value, element="i32"), 5)
        table = self.whole(5, self.pick(1, 3, 16))
        value = self.f.GatherV2(table, indices, 0)
        return x.is_whole and Tensor(value, (*x.shape, table.shape[1]), 4)

    def add_scatter(self, x):
        rows = self.random.permutation(x.shape[0])[: self.size(), None].astype(np.int32)
        updates = self.partner(x, (len(rows), *x.shape[1:]))
        name = "TensorScatter" + self.pick("Update", "Add", "Max")
        value = self.f.op(name, x.value, rows, updates.value)
        return self.joined(value, x.shape, x.bound + updates.bound, x, updates)

    # Reductions and products

    def add_reduce(self, x):
        axes = sorted({self.axis(x) for _ in range(self.pick(1, 1, 2, 3))})
        name, keep = self.pick("Sum", "Max", "Min", "Mean"), self.chance(0.6)
        shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keep or i not in axes]
        terms = math.prod(x.shape[i] for i in axes) if name in ("Sum", "Mean") else 1
        is_whole = x.is_whole and (name != "Mean" or x.value.element[0] == "i")
        value = self.f.op(name, x.value, axes, keep_dims=keep)
        return x.become(value, shape, bound=x.bound * terms, is_whole=is_whole)

    def add_cumulate(self, x):
        axis, options = self.axis(x), {"exclusive": self.chance(0.5), "reverse": self.chance(0.5)}
        return x.become(self.f.Cumsum(x.value, axis, **options), bound=x.bound * x.shape[axis])

    def add_rank(self, x):
        if self.chance(0.5):
            axis = self.axis(x)
            value = self.f.op(self.pick("ArgMax", "ArgMin"), x.value, axis, element="i32")
            return x.is_whole and Tensor(value, edited(x.shape, axis), x.shape[axis])
        k = self.integer(1, x.shape[-1])
        value = self.f.TopKV2(x.value, k, results=[x.value.element, "i32"])
        return x.become(value, (*x.shape[:-1], k))

    def add_product(self, x):
        if len(x.shape) < 2:
            return None
        adj_x, adj_y = self.chance(0.2), self.chance(0.3)
        rows, depth = x.shape[-2:][:: -1 if adj_x else 1]
        columns, batch = self.pick(rows, self.size()), self.pick((), (), x.shape[:-2])
        if math.prod(batch) * depth * columns > MAX_ELEMENTS:
            return None
        other = self.partner(x, (*batch, *(depth, columns)[:: -1 if adj_y else 1]))
        value = self.f.BatchMatMulV2(x.value, other.value, adj_x=adj_x, adj_y=adj_y)
        shape = (*x.shape[:-2], rows, columns)
        return self.joined(value, shape, x.bound * other.bound * depth, x, other)

    # Control flow

    def inner(self, x, like):
        """Takes some steps in a region, and comes back to a small tensor of the form of `like`."""
        outer, self.depth = self.tensors, self.depth + 1
        self.tensors = [*outer, x]
        for _ in range(self.pick(1, 2, 3)):
            self.tensors.append(self.step(self.tensors[-1]))
        y = [t for t in self.tensors if t.is_whole][-1]
        self.tensors, self.depth = outer, self.depth - 1
        value = self.f.Cast(y.value, element=like.value.element)
        if y.shape != like.shape:
            picks = self.random.integers(0, math.prod(y.shape), like.shape).astype(np.int32)
            value = self.f.GatherV2(self.f.Reshape(value, [-1]), picks, 0)
        return self.f.FloorMod(value, self.number(like, 7))

    def add_branch(self, x):
        if not x.is_whole or self.depth > 1:
            return None
        total = self.f.Sum(self.f.Cast(x.value, element="i32"), list(range(len(x.shape))))
        test = self.f.Equal(self.f.FloorMod(total, 2), 0, element="i1")
        other = self.pick(lambda: x.value, lambda: self.inner(x, x))
        return x.become(self.f.branch(test, lambda: self.inner(x, x), other), bound=x.bound + 7)

    def add_loop(self, x):
        """Each trip may read a row of x, and two carried values swap places."""
        if not x.is_whole or self.depth > 1:
            return None
        f, by_rows = self.f, len(x.shape) > 1 and x.shape[0] < 20 and self.chance(0.7)
        start = x.become(f.GatherV2(x.value, 0, 0), x.shape[1:]) if by_rows else x
        trips = x.shape[0] if by_rows else self.pick(0, 1, 3)

        def body(i, a, b):
            row = f.AddV2(a, f.GatherV2(x.value, i, 0) if by_rows else b)
            made = self.inner(start.become(row, bound=2 * x.bound + 14), start)
            return f.AddV2(i, 1), *self.pick((made, a), (b, made), (made, b))

        values = (f.constant(0), start.value, start.value)
        results = f.loop(lambda i, *_: f.Less(i, trips, element="i1"), body, *values)
        return start.become(results[self.pick(1, 2)], bound=x.bound + 7)

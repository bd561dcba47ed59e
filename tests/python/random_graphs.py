"""Seeded random networks, made of the spellings that rewrites and fusions look for."""

import numpy as np
from mlir_graph import Function


class RandomGraph:
    """Each layer maps an earlier [batch, height, width, channels] tensor to a new one."""

    SIDES, CHANNELS = (1, 4, 7, 12), (1, 2, 3, 8, 17, 24)

    def __init__(self, seed, name="main", is_fixed=False, for_integers=False):
        """With `for_integers`, only layers that quantise whole: no float may tip a rounding."""
        self.for_integers = for_integers
        self.random = np.random.default_rng(seed)
        self.f = Function(name, is_typed=True)
        self.shape = (self.pick(1, 2, 3), *(self.pick(*self.SIDES) for _ in "hw"), self.channels())
        free = () if is_fixed else self.pick((), (0,), (0, 1, 2))
        x = self.f.input(*(None if axis in free else n for axis, n in enumerate(self.shape)))
        self.tensors = [(x, self.shape[1:])]
        layers = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        if for_integers:
            layers = [self.add_block, self.add_pool, self.add_dense, self.add_merge, self.add_gate]
            layers += [self.add_activation, self.add_resize]
            self.tensors = [self.add_conv(x, *self.shape[1:])]
        for _ in range(self.pick(3, 6, 12)):
            x, shape = self.tensors[-1] if self.random.random() < 0.85 else self.pick(*self.tensors)
            self.tensors.append(self.pick(*layers, self.add_conv, self.add_affine)(x, *shape))
        results = [self.tensors[-1][0]] + [self.pick(*self.tensors)[0]] * self.pick(0, 0, 1)
        self.text = self.f.text(*results)

    def draw_input(self):
        """Where the batch is free, each draw has another."""
        is_free = self.f.arguments[0].type.startswith("tensor<?")
        batch = self.pick(1, 2, 3, 5) if is_free else self.shape[0]
        return self.random.normal(size=(batch, *self.shape[1:])).astype(np.float32)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def channels(self):
        return self.pick(*self.CHANNELS)

    def weights(self, *shape):
        spread = np.sqrt(np.prod(shape[:-1]))
        return (self.random.normal(size=shape) / spread).astype(np.float32)

    def scales(self, *shape):
        signs = self.random.choice([-1, 1], shape)
        return np.asarray(self.random.uniform(0.5, 2, shape) * signs, np.float32)

    def size(self, x, axis):
        return self.f.GatherV2(self.f.Shape(x, element="i32"), axis, 0)

    def padded(self, x, h, w, taps):
        """Pads by hand or by SAME. Gives the padding attribute and sizes that strides divide."""
        if self.pick(True, False):
            return x, "SAME", h, w
        pads = [[self.pick(n // 2, n - 1), self.pick(n // 2, n - 1)] for n in taps]
        h, w = (size + sum(pad) - n + 1 for size, pad, n in zip((h, w), pads, taps, strict=True))
        return self.f.Pad(x, [[0, 0], *pads, [0, 0]]), "VALID", h, w

    def add_conv(self, x, h, w, c):
        taps = self.pick((1, 1), (1, 1), (3, 3), (3, 3), (3, 3), (2, 3), (5, 5), (1, 7))
        stride = self.pick(1, 1, 2)
        x, padding, h, w = self.padded(x, h, w, taps)
        window = {"strides": [1, stride, stride, 1], "padding": padding}
        if self.pick(True, False, False):
            multiplier = self.pick(1, 1, 2) if c < 32 else 1
            x = self.f.DepthwiseConv2dNative(x, self.weights(*taps, c, multiplier), **window)
            n = c * multiplier
        else:
            groups = self.pick(1, 1, 1, 2) if c % 2 == 0 else 1
            n = self.channels() * groups
            x = self.f.Conv2D(x, self.weights(*taps, c // groups, n), **window)
        return x, (-(-h // stride), -(-w // stride), n)

    def add_block(self, x, h, w, c):
        """The residual blocks of MobileNet and ResNet."""
        f, y, n, window = self.f, x, c, {"strides": [1] * 4, "padding": "SAME"}
        kinds = self.pick("1d1", "d1", "131", "33", "11")
        for i, kind in enumerate(kinds, 1):
            if kind == "d":
                y = f.DepthwiseConv2dNative(y, self.weights(*[self.pick(3, 5)] * 2, n, 1), **window)
            else:
                depth, n = n, c if i == len(kinds) else self.channels()
                y = f.Conv2D(y, self.weights(int(kind), int(kind), depth, n), **window)
            y = f.BiasAdd(y, self.scales(n))
            y = self.activation(y) if i < len(kinds) else y
        return self.pick(lambda y: y, f.Relu)(f.AddV2(x, y)), (h, w, c)

    def add_resize(self, x, h, w, c):
        sizes = [self.pick(n, 2 * n if n < 20 else n // 2, 5) for n in (h, w)]
        name = self.pick("ResizeBilinear", "ResizeNearestNeighbor")
        centres = self.pick({}, {"half_pixel_centers": True}, {"align_corners": True})
        return self.f.op(name, x, sizes, **centres), (*sizes, c)

    def add_recurrence(self, x, h, w, c):
        """An LSTM or a GRU down the rows, with the columns in its batch."""
        f, n, is_lstm = self.f, self.channels(), self.pick(True, False)
        rows = f.Reshape(f.Transpose(x, [1, 0, 2, 3]), [h, -1, c])
        zeros = f.Fill(f.Pack(self.size(rows, 1), n), 0.0, element="f32")

        def gates(x, depth, count):
            y = f.BiasAdd(f.MatMul(x, self.weights(depth, count * n)), self.scales(count * n))
            return [f.Slice(y, [0, i * n], [-1, n]) for i in range(count)]

        def step(i, state, cell):
            fed, kept = gates(f.GatherV2(rows, i, 0), c, 4), gates(state, n, 4)
            a, b, o = (f.Sigmoid(f.AddV2(fed[j], kept[j])) for j in range(3))
            if is_lstm:
                cell = f.AddV2(f.Mul(a, cell), f.Mul(b, f.Tanh(f.AddV2(fed[3], kept[3]))))
                return f.AddV2(i, 1), f.Mul(o, f.Tanh(cell)), cell
            fresh = f.Tanh(f.AddV2(fed[3], f.Mul(b, kept[3])))
            return f.AddV2(i, 1), f.AddV2(f.Mul(a, state), f.Mul(f.Sub(1.0, a), fresh)), cell

        last = f.loop(lambda i, *_: f.Less(i, h, element="i1"), step, f.constant(0), zeros, zeros)
        return f.Reshape(last[1], [-1, 1, w, n]), (1, w, n)

    def add_pool(self, x, h, w, c):
        x, padding, h, w = self.padded(x, h, w, (3, 2))
        window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": padding}
        return self.f.op(self.pick("MaxPool", "AvgPool"), x, **window), (-(-h // 2), w, c)

    def add_dilated_conv(self, x, h, w, c):
        f, n, rate = self.f, self.channels(), self.pick(2, 3)
        extra = [f.FloorMod(f.Neg(self.size(x, axis)), rate) for axis in (1, 2)]
        pads = f.Pack(*(f.Pack(rate, f.AddV2(more, rate)) for more in extra))
        crops = f.Pack(*(f.Pack(0, more) for more in extra))
        x = f.SpaceToBatchND(x, [rate, rate], pads)
        x = f.Conv2D(x, self.weights(3, 3, c, n), strides=[1, 1, 1, 1], padding="VALID")
        return f.BatchToSpaceND(x, [rate, rate], crops), (h, w, n)

    def add_conv_transpose(self, x, h, w, c):
        f, n = self.f, self.channels()
        sizes = f.Pack(self.size(x, 0), f.Mul(self.size(x, 1), 2), self.size(x, 2), n)
        window = {"strides": [1, 2, 1, 1], "padding": "SAME"}
        filters = self.weights(self.pick(2, 3), 2, n, c) / np.float32(c**0.5)
        return f.Conv2DBackpropInput(sizes, filters, x, element="f32", **window), (2 * h, w, n)

    def add_dense(self, x, h, w, c):
        f, n = self.f, self.channels()
        weights, rows = self.weights(c, n), f.Reshape(x, [-1, c])
        if self.pick(True, False):
            return f.Einsum(x, weights, equation="abcd,de->abce"), (h, w, n)
        flipped = self.pick(True, False)
        y = f.MatMul(rows, weights.T if flipped else weights, transpose_b=flipped)
        return f.Reshape(y, f.Pack(*(self.size(x, axis) for axis in range(3)), n)), (h, w, n)

    def add_affine(self, x, h, w, c):
        for _ in range(self.pick(1, 2)):
            operands = [x, self.scales(*self.pick((), (c,), (c,), (1, 1, c), (1,)))]
            name = self.pick("Mul", "AddV2", "Sub", "Mul" if self.for_integers else "RealDiv")
            order = 1 if name == "RealDiv" else self.pick(1, -1)
            x = self.f.op(name, *operands[::order])
        return x, (h, w, c)

    def add_batch_norm(self, x, h, w, c):
        statistics = [self.scales(c), self.scales(c), self.scales(c), abs(self.scales(c))]
        return self.f.FusedBatchNormV3(x, *statistics, results=6, is_training=False), (h, w, c)

    def activation(self, x):
        f = self.f
        if self.for_integers:
            return f.op(self.pick("Relu", "Relu6", "Tanh", "Sigmoid"), x)
        return self.pick(
            lambda: f.op(self.pick("Relu", "Relu6", "Tanh", "Sigmoid", "Elu", "LeakyRelu"), x),
            lambda: f.Relu(x),
            lambda: f.Mul(x, f.Sigmoid(x)),
            lambda: f.Mul(x, f.Mul(f.Relu6(f.AddV2(x, 3.0)), 1 / 6)),
            lambda: f.Mul(f.Mul(x, 0.5), f.AddV2(f.Erf(f.RealDiv(x, 2**0.5)), 1.0)),
        )()

    def add_activation(self, x, *shape):
        return self.activation(x), shape

    def add_layer_norm(self, x, h, w, c):
        f, axes = self.f, self.pick([3], [3], [2, 3], [1, 2], [1])
        centred = f.Sub(x, f.Mean(x, axes, keep_dims=True))
        variance = f.Mean(f.Square(centred), axes, keep_dims=True)
        return f.Mul(centred, f.Rsqrt(f.AddV2(variance, 0.1))), (h, w, c)

    def add_merge(self, x, h, w, c):
        other, shape = self.pick(*(t for t in self.tensors if t[1][:2] == (h, w)))
        if self.f.arguments[0].type.count("?") > 1:  # equal here, but maybe not for the compiler
            other, shape = self.activation(x), (h, w, c)
        if shape[2] == c and self.pick(True, True, False):
            return self.f.op(
                self.pick("AddV2", "Mul", "Sub" if self.for_integers else "Maximum"), x, other
            ), (h, w, c)
        return self.f.ConcatV2(x, other, 3), (h, w, c + shape[2])

    def add_gate(self, x, *shape):
        return self.f.Mul(x, self.f.Sigmoid(self.f.Mean(x, [1, 2], keep_dims=True))), shape

    def add_attention(self, x, h, w, c):
        f = self.f
        scores = f.Einsum(f.Tanh(x), f.Mul(x, c**-0.5), equation="aecd,abcd->acbe")
        return f.Einsum(f.Softmax(scores), x, equation="acbe,aecd->abcd"), (h, w, c)

    def add_channels_first(self, x, h, w, c):
        f = self.f
        x = f.Transpose(x, [0, 3, 1, 2])
        for _ in range(self.pick(1, 3)):
            x = self.pick(
                self.activation,
                lambda x: f.Mul(x, self.scales(c, 1, 1)),
                lambda x: f.Sub(x, f.Max(x, [self.pick(1, 2, 3)], keep_dims=True)),
                lambda x: f.ReverseV2(x, [self.pick(1, 2, 3)]),
            )(x)
        if self.pick(True, False):
            return f.Transpose(x, [0, 3, 2, 1]), (w, h, c)
        return f.Transpose(x, [0, 2, 3, 1]), (h, w, c)


class LargeGraph(RandomGraph):
    """Large enough for Winograd's method, strips, blocked products and threads."""

    SIDES, CHANNELS = (5, 14, 19, 28, 41), (3, 16, 32, 40, 64, 96, 136)

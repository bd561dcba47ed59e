"""Rows for elementwise maths, casts, activations and their gradients."""

import numpy as np
import tensorflow as tf

from .drawing import COMPLEX, EVERY_TYPE, FLOATS, INDICES, row


def names(text):
    return text.split()


@row(
    *names("""Abs Ceil Floor Rint Neg Sign Square Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Asin
    Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Sigmoid Softplus Softsign Reciprocal Inv
    IsNan IsInf IsFinite Invert PopulationCount Conj Relu Relu6 Elu Selu ZerosLike OnesLike""")
)
def unary(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(), *d.choice((-1, 1), (-8, 8)), special=True))


@row("Round")
def round_to_even(d):
    # TensorFlow's kernel turns integers to zero, and tf.round never gives it any.
    return d.inputs(d.tensor(d.dtype(among=FLOATS), d.shape(), special=True))


@row("Tan")
def tangent(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(), -1.4, 1.4, special=True))


@row("Lgamma", "Digamma")
def gamma(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(), *d.choice((0.1, 20), (-0.9, -0.1))))


@row("Erfinv", "Ndtri")
def inverse_distribution(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(), *d.choice((0, 1), (-0.95, 0.95))))


@row("LogicalNot")
def logical_not(d):
    return d.inputs(d.tensor(tf.bool, d.shape()))


@row("Real", "Imag", "Angle", "ComplexAbs")
def complex_part(d):
    dtype = d.dtype()
    return d.inputs(d.tensor(dtype, d.shape()), Tout=dtype.real_dtype)


@row("LeakyRelu")
def leaky_relu(d):
    alpha = d.choice({}, {"alpha": 0.3}, {"alpha": -1.5}, {"alpha": 2.0})
    return d.inputs(d.tensor(d.dtype(), d.shape(), special=True), **alpha)


def pair(d, dtype, *bounds, special=False):
    shape = d.shape()
    return [d.tensor(dtype, d.broadcastable(shape), *bounds, special=special) for _ in range(2)]


@row(
    *names("""Add AddV2 Sub Mul Div RealDiv TruncateDiv Maximum Minimum Atan2 SquaredDifference Less
    LessEqual Greater GreaterEqual BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift NextAfter
    DivNoNan MulNoNan Xdivy Xlogy Xlog1py Mod FloorMod TruncateMod FloorDiv""")
)
def binary(d):
    x, y = pair(d, d.dtype(), -9, 9, special=True)
    if y.dtype.kind in "iu" and d.chance(0.9):
        y = np.where(y == 0, np.ones_like(y), y)
    return d.inputs(x, y)


@row("Equal", "NotEqual")
def equality(d):
    x, y = pair(d, d.dtype(), -1, 1, special=True)
    return d.inputs(x, y, incompatible_shape_error=d.chance())


@row("Pow")
def power(d):
    return d.inputs(*pair(d, d.dtype(), d.choice(-2, 0, 0), 3, special=True))


@row("LogicalAnd", "LogicalOr")
def logical(d):
    return d.inputs(*pair(d, tf.bool))


@row("Complex")
def make_complex(d):
    dtype = d.choice(*COMPLEX)
    return d.inputs(*pair(d, dtype.real_dtype, special=True), Tout=dtype)


@row("Igamma", "Igammac", "Zeta")
def special_function(d):
    return d.inputs(*pair(d, d.dtype(), 1.1, 6))


@row("Polygamma")
def polygamma(d):
    order, x = pair(d, d.dtype(), 0.3, 4)
    return d.inputs(np.asarray(np.floor(order)), x)


@row("ApproximateEqual")
def approximate_equal(d):
    dtype, shape = d.dtype(), d.shape()
    return d.inputs(d.tensor(dtype, shape), d.tensor(dtype, shape), tolerance=d.choice(0.5, 2.0))


@row("AddN")
def add_n(d):
    dtype, shape = d.dtype(), d.shape()
    return d.inputs([d.tensor(dtype, shape) for _ in range(d.integer(1, 10))])


@row("ClipByValue")
def clip(d):
    dtype, shape = d.dtype(), d.shape()
    bounds = [d.tensor(dtype, d.choice([], shape), *within) for within in ((-3, 0), (1, 3))]
    return d.inputs(d.tensor(dtype, shape), *bounds)


@row("Cross")
def cross(d):
    dtype, shape = d.dtype(), [*d.shape(0, 2), 3]
    return d.inputs(d.tensor(dtype, shape), d.tensor(dtype, shape))


@row("Select")
def select(d):
    dtype, shape = d.dtype(), d.shape()
    condition = d.tensor(tf.bool, d.choice([], shape[:1], shape))
    return d.inputs(condition, d.tensor(dtype, shape, special=True), d.tensor(dtype, shape))


@row("SelectV2")
def select_v2(d):
    dtype, shape = d.dtype(), d.shape()
    return d.inputs(*(d.tensor(t, d.broadcastable(shape)) for t in (tf.bool, dtype, dtype)))


@row("Cast")
def cast(d):
    source, target = (d.choice(*EVERY_TYPE[:-1]) for _ in range(2))
    # C++ leaves a float that the integer type cannot hold undefined.
    low = 0 if target.is_unsigned and not source.is_integer else -100
    x = d.tensor(source, d.shape(), low, 100, special=not target.is_integer)
    return d.inputs(x, DstT=target, Truncate=d.chance(0.2))


@row("Bitcast")
def bitcast(d):
    source, target = (d.choice(*EVERY_TYPE[1:9]) for _ in range(2))
    source = d.choice(source, tf.float32)
    shape = d.shape(0, 3) + [target.size // source.size] * (target.size > source.size)
    return d.inputs(d.tensor(source, shape), type=target)


@row("Softmax", "LogSoftmax")
def softmax(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(1, 4), *d.choice((-3, 3), (-30, 30))))


@row("BiasAdd", "BiasAddV1")
def bias_add(d):
    dtype, shape = d.dtype(), d.shape(2, 5)
    attrs = d.attrs(data_format=d.choice("NHWC", "NCHW"))
    channels = shape[1 if attrs.get("data_format") == "NCHW" else -1]
    return d.inputs(d.tensor(dtype, shape), d.tensor(dtype, [channels]), **attrs)


@row("BiasAddGrad")
def bias_add_grad(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(2, 4)), data_format=d.choice("NHWC", "NCHW"))


@row("L2Loss")
def l2_loss(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(0, 2)))


@row("SoftmaxCrossEntropyWithLogits")
def cross_entropy(d):
    dtype, shape = d.dtype(), d.shape(2, 2, empty=False)
    return d.inputs(d.tensor(dtype, shape), d.tensor(dtype, d.choice(shape, shape[1:]), 0, 1))


@row("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(d):
    shape = [d.size(), d.size(empty=False)]
    return d.inputs(d.tensor(d.dtype(), shape), d.indices(shape[:1], shape[1], d.choice(*INDICES)))


@row(
    *names("""ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad TanhGrad
    SigmoidGrad ReciprocalGrad InvGrad RsqrtGrad SqrtGrad"""),
    spoil=False,
)
def gradient(d):
    dtype, shape = d.dtype(), d.shape()
    operands = [d.tensor(dtype, shape, -7, 7) for _ in range(2)]
    if d.op in names("ReciprocalGrad InvGrad RsqrtGrad SqrtGrad") and shape:
        operands[0][:1], operands[1][:1] = 0 if d.op == "SqrtGrad" else np.inf, 0
    return d.inputs(*operands, **d.attrs(alpha=0.25))


@row("CheckNumerics", "CheckNumericsV2")
def check_numerics(d):
    return d.inputs(d.tensor(d.dtype(among=FLOATS), d.shape(), special=True), message="checked")


@row(*(f"Bessel{name}" for name in names("I0 I0e I1 I1e J0 J1 K0 K0e K1 K1e Y0 Y1")))
def bessel(d):
    reach = d.choice(1, 9, 40)
    x = d.tensor(d.dtype(), d.shape(), d.choice(-reach, 0), reach)
    # At the pole of Y1, TensorFlow gives NaN in float32.
    return d.inputs(np.where(x == 0, np.ones_like(x), x) if d.op == "BesselY1" else x)


@row("Betainc", slack=4)
def betainc(d):
    dtype, shape, reach = d.dtype(), d.shape(), d.choice(2, 9)
    bounds = (-0.2, reach), (-0.2, reach), (-0.1, 1.1)
    return d.inputs(*(d.tensor(dtype, d.choice(shape, shape, []), *each) for each in bounds))

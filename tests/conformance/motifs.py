"""Pieces of random graphs: each pattern that a pass looks for, and near-misses of it."""

import math

import numpy as np
from onnx import TensorProto
from random_graph import require

END = np.iinfo(np.int64).max
MOTIFS = []


def motif(function):
    MOTIFS.append(function)
    return function


def broadcastable(g, x):
    """A constant that varies along one axis of `x`: a bias, or something that looks like one."""
    axis = g.pick(1, -1, g.axis(x)) % g.rank(x)
    shape = [g.shape(x)[axis] or 1] + [1] * (g.rank(x) - axis - 1)
    return g.weights(*g.mostly(shape, [], [1] * (g.rank(x) - len(shape) + 1) + shape))


def permutation(g, x):
    return g.random.sample(range(g.rank(x)), g.rank(x))


def extent(g, x, axis):
    return g.Unsqueeze(g.Gather(g.Shape(x), axis), [0])


@motif
def activation(g, x):
    kind = g.pick(
        "Relu", "Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSwish", "Gelu", "Neg", "Clip"
    )
    return g.Clip(x, g.pick(0.0, -1.0), 6.0) if kind == "Clip" else getattr(g, kind)(x)


@motif
def arithmetic(g, x):
    operands = [x, g.like(x) if g.chance(0.5) else broadcastable(g, x)]
    g.random.shuffle(operands)
    return g.pick(g.Add, g.Add, g.Mul, g.Sub, g.Max, g.Sum)(*operands)


def tail(g, y):
    for step in (arithmetic, arithmetic, g.pick(activation, gate, gelu)):
        y = step(g, y) if g.chance(0.4) else y
    return y


def padded(g, x):
    if g.chance(0.5):
        return x
    x = g.Relu(x) if g.chance(0.3) else x
    pads = [g.mostly(g.pick(0, 1), 2, -1) for _ in range(2 * g.rank(x))]
    for axis in (0, 1):
        pads[axis], pads[g.rank(x) + axis] = 0, int(g.chance(0.05))
    return g.Pad(x, pads, g.mostly(0.0, "", 1.5), mode=g.mostly("constant", "edge"))


def window(g, x):
    kernel = [g.pick(1, 2, 3, 3) for _ in range(g.rank(x) - 2)]
    attributes = {"kernel_shape": kernel, "strides": [min(g.pick(1, 1, 2), k + 1) for k in kernel]}
    if g.chance(0.15):
        # The oracle's padding is negative if a stride is longer than the kernel.
        attributes["strides"] = [g.pick(1, k) for k in kernel]
        return attributes | {"auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    return attributes | {"pads": [g.pick(0, k // 2, k // 2, k - 1) for k in kernel * 2]}


def require_room(g, x):
    require(g.rank(x) >= 3 and all(min(array.shape[2:]) >= 3 for array in g.values(x)))


@motif
def convolution(g, x):
    require(g.rank(x) >= 3)
    x = padded(g, x)
    require_room(g, x)
    channels = g.fixed(x, 1)
    group = g.pick(1, 1, channels)
    filters = g.pick(channels, group * g.pick(1, 2, 5))
    attributes = window(g, x) | {"group": group}
    if "pads" in attributes and g.chance(0.15):
        attributes["dilations"] = [g.pick(1, 2) for _ in attributes["strides"]]
    shape = [filters, channels // group, *attributes["kernel_shape"]]
    weights = g.weights(*shape, scale=math.prod(shape[1:]) ** -0.5)
    y = g.Conv(x, weights, g.pick("", g.weights(filters)), **attributes)
    if g.chance(0.4):
        variance = g.numbers.uniform(0.5, 2, filters)
        y = g.BatchNormalization(y, *(g.weights(filters) for _ in range(3)), variance)
    if g.chance(0.25):
        y = g.Add(y, g.Conv(g.like(x), weights, **attributes))
    return tail(g, y)


@motif
def pooling(g, x):
    require(g.rank(x) >= 3)
    x = padded(g, x)
    require_room(g, x)
    attributes = window(g, x)
    if "pads" in attributes:
        attributes["ceil_mode"] = g.pick(0, 0, 1)
    if g.chance(0.15):
        return g.pick(g.GlobalAveragePool, g.GlobalMaxPool)(x)
    if g.chance(0.5):
        return g.MaxPool(x, **attributes)
    return g.AveragePool(x, count_include_pad=g.pick(0, 1), **attributes)


@motif
def product(g, x):
    depth, columns = g.fixed(x, -1), g.pick(1, 3, 7, 19, g.fixed(x, -1))
    if g.chance(0.3):
        *batch, rows, last = range(g.rank(x))
        other = g.Transpose(g.like(x), perm=[*g.mostly(batch, batch[::-1]), last, rows])
        return tail(g, g.MatMul(g.Tanh(x), other))
    if g.rank(x) == 2 and g.chance(0.6):
        weights = g.weights(columns, depth, scale=depth**-0.5)
        addend = g.weights(*g.pick([columns], [g.shape(x)[0] or 1, 1], []))
        scales = {"alpha": g.pick(1.0, 0.5), "beta": g.pick(1.0, 2.0)}
        return tail(g, g.Gemm(x, weights, addend, transB=1, **scales))
    return tail(g, g.MatMul(x, g.weights(depth, columns, scale=depth**-0.5)))


@motif
def reduction(g, x):
    x = g.Transpose(x, perm=permutation(g, x)) if g.chance(0.5) else x
    axes = permutation(g, x)[: g.pick(1, 1, 2)]
    return g.pick(g.ReduceMean, g.ReduceMax, g.ReduceSum)(x, axes, keepdims=g.pick(0, 1))


@motif
def split_and_concat(g, x):
    axis = g.axis(x)
    count = g.fixed(x, axis)
    require(count > 1)
    first = g.random.randrange(1, count)
    parts = g.Split(x, [first, count - first], axis=axis, outputs=2)
    parts = [activation(g, part) if g.chance(0.6) else part for part in parts]
    return g.Concat(*g.random.choices([*parts, x], k=g.pick(1, 2, 3)), axis=axis)


@motif
def transposes(g, x):
    perm = permutation(g, x)
    y = g.Transpose(x, perm=perm)
    for _ in range(g.pick(0, 1, 2, 3)):
        y = g.pick(
            activation,
            arithmetic,
            gate,
            split_and_concat,
            lambda g, y: g.Add(y, g.Transpose(g.like(x), perm=perm)),
            lambda g, y: g.Pad(y, [g.pick(0, 1), g.pick(0, 2)], 0.5, [g.axis(y)]),
            lambda g, y: g.ReduceMean(y, [g.axis(y)]),
            lambda g, y: g.Softmax(y, axis=g.axis(y)),
        )(g, y)
    return g.Transpose(y, perm=g.mostly(np.argsort(perm).tolist(), perm, permutation(g, y)))


@motif
def views(g, x):
    """There and back, with an operator that could work in place while `x` is still to be read."""
    y = g.pick(
        lambda: g.Reshape(x, g.pick([0, -1], [-1], [0, 0, -1], [1, -1, 1])),
        lambda: g.Reshape(x, g.Concat(extent(g, x, 0), [-1], axis=0), allowzero=g.pick(0, 1)),
        lambda: g.Flatten(x, axis=g.axis(x)),
        lambda: g.Unsqueeze(x, [g.axis(x)]),
        lambda: g.Identity(x),
    )()
    y = activation(g, y) if g.chance(0.5) else y
    return g.Add(g.Reshape(y, g.Shape(x)), x) if g.chance(0.6) else g.Reshape(y, [0, -1])


@motif
def no_op(g, x):
    axis = g.axis(x)
    return g.pick(
        lambda: g.Cast(g.Cast(x, to=g.pick(1, TensorProto.DOUBLE)), to=TensorProto.FLOAT),
        lambda: g.Transpose(x, perm=list(range(g.rank(x)))),
        lambda: g.Slice(x, [g.mostly(0, 1)], g.pick([END], [-1], extent(g, x, axis)), [axis]),
        lambda: g.Slice(x, [-1], [-END], [axis], [-1]),
        lambda: g.Pad(x, g.pick([0, 0], [1, -1]), "", [axis]),
        lambda: g.Expand(x, g.pick(g.Shape(x), [1], [2] + [1] * g.rank(x))),
    )()


@motif
def duplicates(g, x):
    def branch():
        return g.LeakyRelu(g.Mul(x, g.mostly(2.0, 3.0)), alpha=g.mostly(0.1, 0.2))

    return g.Add(g.Relu(branch()), branch())


@motif
def shape_arithmetic(g, x):
    length = extent(g, x, -1)
    size = g.pick(1, 8, 64)
    row = g.pick(
        lambda: g.Slice(g.weights(size), [0], length),
        lambda: g.Slice(g.weights(64), [0], g.pick(g.Min, g.Max)(length, [g.pick(0, 1, END)])),
        lambda: g.Sin(g.Cast(g.Range(0, g.Squeeze(length), 1), to=TensorProto.FLOAT)),
    )()
    if g.chance(0.3):
        return g.Pad(row, g.Concat([0], g.Abs(g.Sub(length, g.Shape(row))), axis=0))
    target = g.Concat(extent(g, x, -2), g.pick([-1], length), axis=0)
    target = g.Where(g.Equal(target, [-1, -1]), [1, 1], target)
    return g.Add(x, g.Expand(row, target) if g.chance(0.6) else row)


@motif
def gate(g, x):
    """SiLU and hard-swish."""
    other = g.mostly(x, g.like(x))
    if g.chance(0.4):
        return g.Mul(x, g.Sigmoid(other))
    if g.chance(0.4):
        return g.Mul(g.HardSigmoid(other, alpha=g.mostly(1 / 6, 0.2)), x)
    clipped = g.Clip(g.Add(other, g.mostly(3.0, 2.0)), 0.0, g.mostly(6.0, 5.0))
    six = g.mostly(6.0, 5.0)
    return g.Div(g.Mul(x, clipped), six) if g.chance(0.5) else g.Mul(x, g.Mul(clipped, 1 / six))


@motif
def gelu(g, x):
    other = g.mostly(x, g.like(x))
    if g.chance(0.6):
        root = g.mostly(math.sqrt(2), 1.5)
        curve = g.Erf(g.Div(other, root) if g.chance(0.5) else g.Mul(other, 1 / root))
    else:
        cube = g.Pow(other, 3.0) if g.chance(0.5) else g.Mul(other, g.Mul(other, other))
        inner = g.Add(x, g.Mul(cube, g.mostly(0.044715, 0.05)))
        curve = g.Tanh(g.Mul(inner, math.sqrt(2 / math.pi)))
    curve, half = g.Add(curve, g.mostly(1.0, 0.9)), g.mostly(0.5, 0.6)
    return g.Mul(g.Mul(x, curve), half) if g.chance(0.5) else g.Mul(g.Mul(x, half), curve)


@motif
def layer_norm(g, x):
    axes = g.mostly([-1], [1], [-2], [-2, -1])
    # Rounding errors grow as the spread shrinks.
    require(
        all(array.std(tuple({a % array.ndim for a in axes})).min() > 0.2 for array in g.values(x))
    )
    if g.chance(0.2):
        # Floats near 1000 are 6e-5 apart. A variance from the mean of squares is off by 0.1.
        x, g.tolerance = g.Add(x, 1000.0), 3e-3
    if axes == [-1] and g.chance(0.2) and g.tolerance < 1e-3:
        return g.LayerNormalization(x, g.weights(g.fixed(x, -1)), g.weights(g.fixed(x, -1)))
    centred = g.Sub(x, g.ReduceMean(x, axes, keepdims=g.mostly(1, 0)))
    square = g.Pow(centred, g.mostly(2.0, 4.0)) if g.chance(0.6) else g.Mul(centred, centred)
    variance = g.ReduceMean(square, g.mostly(axes, [0, -1]), keepdims=g.mostly(1, 0))
    y = g.Div(centred, g.Sqrt(g.Add(variance, g.pick(1e-5, 1e-12, 0.1))))
    for step in (g.Mul, g.Add):
        if g.chance(0.7):
            y = step(y, g.mostly(g.weights(g.shape(y)[-1] or 1), broadcastable(g, y)))
    return y


@motif
def attention(g, x):
    require(g.rank(x) in (3, 4))
    depth = g.fixed(x, -1)
    if g.rank(x) == 3 and g.chance(0.7):
        heads, depth = g.pick(1, 2, 3), g.pick(1, 5, 8)
        columns = g.fixed(x, -1), heads * depth
        projections = [g.MatMul(x, g.weights(*columns, scale=columns[0] ** -0.5)) for _ in "qkv"]
        q, k, v = (g.Reshape(y, [0, 0, heads, depth]) for y in projections)
        q, v = (g.Transpose(y, perm=[0, 2, 1, 3]) for y in (q, v))
        k = g.Transpose(k, perm=[0, 2, 3, 1])
    else:
        q, v = x, g.like(x)
        k = g.Transpose(g.like(x), perm=[0, 2, 1] if g.rank(x) == 3 else [0, 1, 3, 2])
    scores = g.pick(
        lambda: g.Div(g.MatMul(q, k), depth**0.5),
        lambda: g.Mul(g.MatMul(q, k), depth**-0.5),
        lambda: g.MatMul(g.Mul(q, depth**-0.25), g.Mul(k, depth**-0.25)),
    )()
    require(all(abs(array).max() < 50 for array in g.values(scores)))
    rows, columns = (n or 1 for n in g.shape(scores)[-2:])
    keep = g.numbers.random((g.pick(1, rows), columns)) < 0.7
    keep[0] = g.chance(0.7)
    masked = np.float32(g.pick(-np.inf, np.finfo(np.float32).min))
    scores = g.pick(
        lambda: scores,
        lambda: g.Add(scores, np.where(keep, np.float32(0), masked)),
        lambda: g.Where(keep, scores, masked),
    )()
    weights = g.Softmax(scores, axis=g.mostly(-1, -2))
    if g.chance(0.3):
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    return g.MatMul(weights, v)


@motif
def overflow(g, x):
    """Arguments far past where exp overflows."""
    require(x.startswith("x"))
    x = g.Mul(x, 256.0)
    return g.pick(g.Softmax, g.LogSoftmax, g.Sigmoid, g.Softplus, g.Tanh, g.Elu, g.Gelu)(x)

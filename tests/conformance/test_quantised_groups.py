"""Single quantised operators against ONNX Runtime, and when their groups must and must not fuse."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from runner import RefusalError, assert_close, oracle

f32, u8, s8 = np.float32, np.uint8, np.int8
CONV, MATMUL, ADD = (f"ai.sennit.Quantised{name}" for name in ("Conv", "MatMul", "Add"))
Q, DQ = "QuantizeLinear", "DequantizeLinear"


class Net:
    """A node's operands are names, arrays (which become constants) or None."""

    def __init__(self):
        self.nodes, self.constants, self.feeds = [], [], {}
        self.random = np.random.default_rng(0)

    def integers(self, shape, dtype=u8):
        # ONNX Runtime's AVX2 products saturate on INT8 weights that use all eight bits.
        low, high = (0, 256) if dtype == u8 else (-64, 64)
        return self.random.integers(low, high, shape).astype(dtype)

    def floats(self, shape, low=-1, high=1):
        return self.random.uniform(low, high, shape).astype(f32)

    def input(self, array):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(array)
        return name

    def name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def __call__(self, op, *operands, outputs=1, **attributes):
        domain, _, op = op.rpartition(".")
        names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        inputs = [self.name(operand) for operand in operands]
        self.nodes.append(helper.make_node(op, inputs, names, domain=domain, **attributes))
        return names[0] if outputs == 1 else names

    def reals(self, shape, scale=0.02, zero=120):
        return self(DQ, self.input(self.integers(shape)), f32(scale), u8(zero))

    def model(self, outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feeds.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", inputs, results, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def check(self, engine, *outputs, steps=1, atol=1e-4):
        """Compares with the plain graph and ONNX Runtime, and returns the optimised operators."""
        model = self.model(outputs)
        plain = engine(model, self.feeds, backend="reference", optimise=False)
        operators = engine.load(model)
        actual = engine.run(self.feeds)
        for expected in (plain, oracle(model).run(None, self.feeds)):
            for got, wanted in zip(actual, expected, strict=True):
                assert len(np.unique(wanted)) > 2
                if got.dtype.kind == "f":
                    assert_close([got], [wanted], atol=atol)
                    continue
                assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
                assert np.abs(np.int64(got) - wanted).max() <= steps
        return operators


@pytest.fixture
def net():
    return Net()


@pytest.mark.parametrize("dtype", [u8, s8, np.uint16, np.int16])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [((), {}), ((5,), {"axis": -2}), ((3, 3, 40), {"axis": 1, "block_size": 2})],
)
def test_ties_round_as_in_onnx_runtime(engine, net, dtype, shape, attributes):
    scale, zero = np.full(shape, 0.1, f32), net.random.integers(0, 100, shape).astype(dtype)
    x = net.input((f32(np.arange(-300, 300)) + f32(0.5)).reshape(3, 5, 40) * f32(0.1))
    y = net(Q, x, scale, zero, **attributes)
    net.check(engine, y, net(DQ, y, scale, zero, **attributes), steps=0)


def test_matmul_integer_has_zero_points_per_row_and_column(engine, net):
    a, b = net.integers((2, 3, 7)), net.integers((7, 4), s8)
    b_zero = net.integers(4, s8)
    for a_zero in (net.integers((2, 3, 1)), net.integers(3)):
        y = net("MatMulInteger", a, net.input(b), a_zero, b_zero)
        expected = (np.int32(a) - a_zero.reshape(-1, 3, 1)) @ (np.int32(b) - b_zero)
        assert_close(engine(net.model([y]), net.feeds), [expected])


@pytest.mark.parametrize(
    ("scale", "zero", "message"),
    [
        (np.ones(4, f32), None, "a scale"),
        (np.ones(3, f32), np.zeros(2, u8), "a zero point"),
        (f32(1), s8(0), "input 2"),
    ],
)
def test_refuses_parameters_that_do_not_fit(engine, net, scale, zero, message):
    y = net(DQ, net.input(net.integers((2, 3))), scale, zero)
    with pytest.raises(RefusalError, match=message):
        engine.load(net.model([y]))


def convolution(net, x=None, axis=0, bias_factor=1, float_bias=False, constant_scales=True):
    scales = net.floats(4, 0.005, 0.01)
    stated = scales if constant_scales else net.input(scales)
    weights = net(DQ, net.integers((4, 4, 3, 3), s8), stated, np.zeros(4, s8), axis=axis)
    steps = net.random.integers(-3000, 3000, 4).astype(np.int32)
    bias = net.floats(4) if float_bias else net(DQ, steps, scales * f32(0.02 * bias_factor), axis=0)
    return net("Conv", x or net.reals((2, 4, 6, 5)), weights, bias, pads=[1, 0, 2, 1])


def quantised(net, x, scale=0.05, zero=100):
    return net(Q, x, f32(scale), u8(zero))


@pytest.mark.parametrize("float_bias", [False, True])
@pytest.mark.parametrize("clip", [None, ["Relu"], ["Clip", f32(-1), f32(2)]])
def test_convolution_fuses(engine, net, clip, float_bias):
    y = convolution(net, float_bias=float_bias)
    y = net(clip[0], y, *clip[1:]) if clip else y
    assert net.check(engine, quantised(net, y)) == [CONV]


@pytest.mark.parametrize("miss", [{"axis": 1}, {"bias_factor": 1.5}, {"constant_scales": False}])
def test_convolution_near_misses_stay_floats(engine, net, miss):
    assert CONV not in net.check(engine, quantised(net, convolution(net, **miss)))


def test_only_a_clip_becomes_bounds(engine, net):
    assert CONV not in net.check(engine, quantised(net, net("Tanh", convolution(net))))


def test_floats_that_are_read_elsewhere_stay(engine, net):
    y = convolution(net)
    assert CONV not in net.check(engine, quantised(net, y), y)


def test_shared_dequantize_stays_for_its_other_reader(engine, net):
    x = net.reals((2, 4, 6, 5))
    assert net.check(engine, quantised(net, convolution(net, x)), x) == [DQ, CONV]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("op", "transposed"), [("MatMul", 0), ("Gemm", 0), ("Gemm", 1)])
def test_matrix_product_fuses_with_scales_per_column(engine, net, op, transposed, axis):
    weights = net(DQ, net.integers((6, 6), s8), net.floats(6, 0.005, 0.01), axis=axis)
    y = net(op, net.reals((5, 6)), weights, **({"transB": 1} if transposed else {}))
    assert (net.check(engine, quantised(net, y)) == [MATMUL]) == (axis != transposed)


def test_add_fuses(engine, net):
    y = net("Relu", net("Add", net.reals((3, 1, 8)), net.reals((5, 8), 0.03, 90)))
    assert net.check(engine, quantised(net, y)) == [ADD]


@pytest.mark.parametrize(("scale", "zero"), [(0.02, 120), (0.03, 120), (0.02, 121)])
def test_movement_runs_on_integers_when_parameters_match(engine, net, scale, zero):
    y = net("Concat", net.reals((1, 2, 6, 6)), net.reals((1, 3, 6, 6), scale, zero), axis=1)
    y = net("Reshape", net("MaxPool", y, kernel_shape=[2, 2]), np.int64([5, -1]))
    operators = net.check(engine, quantised(net, y, 0.02, 120), steps=0)
    assert ({Q, DQ} & set(operators) == set()) == ((scale, zero) == (0.02, 120))


def test_requantising_stays(engine, net):
    assert net.check(engine, quantised(net, net.reals(50)), steps=0) == [DQ, Q]


def test_a_negative_scale_keeps_max_pool_on_floats(engine, net):
    y = net("MaxPool", net.reals((1, 2, 6, 6), -0.02), kernel_shape=[2, 2])
    assert net.check(engine, y) == [DQ, "MaxPool"]


def test_weights_are_not_folded_into_floats(engine, net):
    weights = net("Transpose", net(DQ, net.integers((4, 6), s8), f32(0.01)))
    assert DQ in net.check(engine, net("MatMul", net.input(net.floats((3, 6))), weights))


@pytest.mark.parametrize("scale_shape", [(), (4,), (4, 1)])
def test_dynamic_products_share_their_input(engine, net, scale_shape):
    x, scale, zero = net("DynamicQuantizeLinear", net.input(net.floats((2, 4, 7))), outputs=3)
    outputs = []
    for _ in range(2):
        sums = net("MatMulInteger", x, net.integers((7, 4), s8), zero)
        scales = net("Mul", scale, net.floats(scale_shape, 0.005, 0.01))
        y = net("Mul", net("Cast", sums, to=TensorProto.FLOAT), scales)
        outputs.append(net("Add", net.floats(4), y))
    fused = net.check(engine, *outputs) == ["DynamicQuantizeLinear", MATMUL, MATMUL]
    assert fused == (scale_shape != (4, 1))


def operand(net, shape):
    return net.input(net.integers(shape)), net.floats((), 0.01, 0.03), u8(120)


def microsoft_cases(net):
    x, other, y = operand(net, (2, 3, 6, 5)), operand(net, (2, 3, 6, 5)), (f32(0.02), u8(110))
    a, a_scale, a_zero = operand(net, (5, 7))
    b, b_scale, b_zero = net.integers((7, 4), s8), net.floats(4, 0.005, 0.01), np.zeros(4, s8)
    gemm = (a, a_scale, a_zero, b, b_scale, b_zero, np.int32([900, -700, 0, 2000]))
    floats, bias = net.input(net.floats((5, 7))), net.floats(4)
    return {
        "QLinearAdd": ((*x, *other, *y), {}),
        "QLinearMul": ((*x, *other, *y), {}),
        "QLinearSigmoid": ((*x, f32(1 / 256), u8(0)), {}),
        "QLinearLeakyRelu": ((*x, *y), {"alpha": 0.2}),
        "QLinearAveragePool": ((*x, *y), {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}),
        "QLinearGlobalAveragePool": ((*x, *y), {"channels_last": 0}),
        "QLinearConcat": ((*y, *x, *other), {"axis": 2}),
        "QLinearSoftmax": ((*x, f32(1 / 256), u8(0)), {"axis": 1, "opset": 13}),
        "QLinearSoftmax old": ((*x, f32(1 / 256), u8(0)), {"axis": 2, "opset": 11}),
        "QLinearWhere": ((net.floats((6, 5)) > 0, *x, *other, *y), {}),
        "QGemm": ((*gemm, *y), {}),
        "QGemm to floats": (gemm, {"alpha": 0.5}),
        "QuantizeLinear": ((floats, *y), {}),
        "DequantizeLinear": (x, {}),
        "DynamicQuantizeMatMul": ((floats, b, b_scale, b_zero, bias), {}),
        "MatMulIntegerToFloat": ((a, b, a_scale, b_scale, a_zero, b_zero, bias), {}),
    }


@pytest.mark.parametrize("case", microsoft_cases(Net()))
def test_microsoft_operator(engine, net, case):
    operands, attributes = microsoft_cases(net)[case]
    operators = net.check(engine, net(f"com.microsoft.{case.split()[0]}", *operands, **attributes))
    if case in ("QGemm", "QLinearAdd"):
        assert operators in ([MATMUL], [ADD])


def test_quantised_attention(engine, net):
    x, scale, zero = operand(net, (2, 5, 8))
    weights = (net.integers((8, 24), s8), net.floats(24), scale, net.floats(24, 0.002, 0.004))
    y = net("com.microsoft.QAttention", x, *weights, np.int32([5, 3]), zero, num_heads=2)
    net.check(engine, y)


@pytest.mark.parametrize("scale_shape", [(2,), (2, 12)])
def test_dynamically_quantised_lstm(engine, net, scale_shape):
    weights = [net.integers((2, inputs, 12), s8) for inputs in (5, 3)]
    parameters = [net.floats(scale_shape, 0.005, 0.01), np.zeros(scale_shape, s8)] * 2
    operands = [net.input(net.floats((4, 2, 5))), *weights, net.floats((2, 24)), *[None] * 4]
    attributes = {"hidden_size": 3, "direction": "bidirectional"}
    y = net("com.microsoft.DynamicQuantizeLSTM", *operands, *parameters, **attributes)
    # ONNX Runtime also rounds the input and the state to 8 bits, in steps of up to 2 / 255.
    net.check(engine, y, atol=2 / 255)

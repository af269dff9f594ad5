"""A small network in each form that ONNX Runtime's quantiser writes."""

from collections import Counter

import numpy as np
import onnx
import pytest
from models.quantise import Samples, noise
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from runner import oracle, relative_error
from test_quantised_groups import ADD, CONV, MATMUL, Net

U8, S8 = QuantType.QUInt8, QuantType.QInt8


@pytest.fixture
def source(tmp_path):
    net = Net()
    x = net.input(net.floats((2, 3, 12, 12)))
    x = net("Relu", net("Conv", x, net.floats((8, 3, 3, 3)), net.floats(8), pads=[1] * 4))
    x = net("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    y = net("Conv", x, net.floats((8, 1, 3, 3)), net.floats(8), group=8, pads=[1] * 4)
    x = net("Add", x, net("Clip", y, np.float32(0), np.float32(6)))
    x = net("Concat", net("LeakyRelu", x), net("Mul", x, net("Sigmoid", x)), axis=1)
    x = net("Flatten", net("GlobalAveragePool", net("AveragePool", x, kernel_shape=[2, 2])))
    x = net("Gemm", x, net.floats((12, 16)), net.floats(12), transB=1)
    model = net.model([net("MatMul", x, net.floats((12, 10)))])
    path = tmp_path / "float.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return path


def checked_operators(engine, path):
    operators = Counter(engine.load(path))
    session = oracle(path)
    for feeds in noise(path):
        # About two steps of an 8-bit output.
        assert relative_error(engine.run(feeds)[0], session.run(None, feeds)[0]) <= 0.02
    return operators


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(("activations", "weights"), [(U8, S8), (S8, S8), (U8, U8)])
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_static(engine, source, form, activations, weights, per_channel):
    target = source.with_stem("static")
    quantization.quantize_static(
        source,
        target,
        Samples(noise(source)),
        quant_format=form,
        activation_type=activations,
        weight_type=weights,
        per_channel=per_channel,
        # ONNX Runtime's AVX2 products saturate on INT8 weights that use all eight bits.
        reduce_range=weights == S8,
    )
    operators = checked_operators(engine, target)
    assert (operators[CONV], operators[MATMUL], operators[ADD]) == (2, 2, 1)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic(engine, source, per_channel):
    target = source.with_stem("dynamic")
    quantization.quantize_dynamic(source, target, weight_type=U8, per_channel=per_channel)
    operators = checked_operators(engine, target)
    assert (operators[CONV], operators[MATMUL], operators["Add"], operators["Cast"]) == (2, 2, 1, 0)

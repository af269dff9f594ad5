"""Normalisations, recurrent layers and ONNX Runtime's fused operators, on seeded inputs."""

import numpy as np
import pytest
from onnx import helper
from runner import RefusalError, assert_close, oracle

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}
ARGUMENT_COUNTS = {
    **dict.fromkeys(["Relu", "Tanh", "Sigmoid", "Softsign", "Softplus"], 0),
    **dict.fromkeys(["LeakyRelu", "ThresholdedRelu", "Elu"], 1),
    **dict.fromkeys(["Affine", "ScaledTanh", "HardSigmoid"], 2),
}
MS = "com.microsoft."
BACKENDS = ("reference", "cpu")


def single_node(name, operands, outputs="y", opset=17, **attributes):
    """A model and its feeds. An operand is an array, None, or the shape of random floats."""
    numbers = np.random.default_rng(1)
    feeds = {
        f"x{i}": numbers.standard_normal(x, np.float32) / 2 if isinstance(x, tuple) else x
        for i, x in enumerate(operands)
        if x is not None
    }
    domain, _, op_type = name.rpartition(".")
    inputs = [f"x{i}" if x is not None else "" for i, x in enumerate(operands)]
    outputs = outputs.split(",")
    graph = helper.make_graph(
        [helper.make_node(op_type, inputs, outputs, domain=domain, **attributes)],
        name,
        [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for key, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(output) for output in outputs if output],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def ints(*rows):
    return np.array(rows, np.int32)


@pytest.fixture
def agrees(engine):
    def check(*args, **attributes):
        model, feeds = single_node(*args, **attributes)
        expected = oracle(model).run(None, feeds)
        for backend in BACKENDS:
            assert_close(engine(model, feeds, backend=backend), expected)

    return check


def recurrent_operands(cell, directions, lengths=None):
    rows, state = GATES[cell] * 5, (directions, 3, 5)
    operands = [(4, 3, 2), (directions, rows, 2), (directions, rows, 5), (directions, 2 * rows)]
    return [*operands, lengths, state, *([state, (directions, 15)] if cell == "LSTM" else [])]


def recurrent_outputs(cell):
    return "y,h,c" if cell == "LSTM" else "y,h"


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("cell", GATES)
def test_recurrent(agrees, cell, seed):
    numbers = np.random.default_rng(seed)
    direction = ("forward", "reverse", "bidirectional")[seed % 3]
    lengths = numbers.integers(0, 5, 3, np.int32) if numbers.integers(2) else None
    operands = recurrent_operands(cell, 2 if direction == "bidirectional" else 1, lengths)
    for optional in range(3, len(operands)):
        if numbers.integers(4) == 0:
            operands[optional] = None
    attributes = {"clip": 0.6} if numbers.integers(2) else {}
    if flag := {"GRU": "linear_before_reset", "LSTM": "input_forget"}.get(cell):
        attributes[flag] = int(numbers.integers(2))
    agrees(
        cell, operands, recurrent_outputs(cell), hidden_size=5, direction=direction, **attributes
    )


@pytest.mark.parametrize(("function", "count"), ARGUMENT_COUNTS.items())
@pytest.mark.parametrize("cell", GATES)
def test_recurrent_activations(agrees, cell, function, count):
    names = ["Sigmoid", function, "Tanh"][: FUNCTIONS[cell]] if cell != "RNN" else [function]
    arguments = dict([("activation_alpha", [0.3]), ("activation_beta", [0.4])][:count])
    agrees(cell, recurrent_operands(cell, 1), hidden_size=5, activations=names, **arguments)


@pytest.mark.parametrize("cell", GATES)
def test_batch_first_layout(engine, cell):
    """ONNX Runtime lacks it, so it is compared with the usual layout transposed."""
    outputs, attributes = recurrent_outputs(cell), {"hidden_size": 5, "direction": "bidirectional"}
    operands = recurrent_operands(cell, 2, ints(4, 1, 3))
    model, feeds = single_node(cell, operands, outputs, **attributes)
    y, *states = oracle(model).run(None, feeds)
    swapped = [x.swapaxes(0, 1) if k in ("x0", "x5", "x6") else x for k, x in feeds.items()]
    model, feeds = single_node(cell, swapped, outputs, layout=1, **attributes)
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    for backend in BACKENDS:
        assert_close(engine(model, feeds, backend=backend), expected)


@pytest.mark.parametrize(
    ("name", "parameters", "attributes"),
    [
        ("LayerNormalization", [np.ones(64, np.float32)], {}),
        ("InstanceNormalization", [np.ones(3, np.float32), np.zeros(3, np.float32)], {}),
        ("MeanVarianceNormalization", [], {"axes": [2]}),
    ],
)
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_large_mean_cancels_nothing(engine, backend, name, parameters, attributes):
    x = np.random.default_rng(0).standard_normal((2, 3, 64), np.float32) + np.float32(1e4)
    wide = x.astype(float)
    expected = (wide - wide.mean(2, keepdims=True)) / wide.std(2, keepdims=True)
    actual = engine(*single_node(name, [x, *parameters], **attributes), backend=backend)
    # One step of FP32 at 1e4 is 1e-3.
    assert_close(actual, [expected.astype(np.float32)], atol=2e-3)


X, IDS = (2, 3, 8), ints([1, 4, 2], [0, 3, 3])
PROJECTED = [X, (8, 24), (24,)]
CROSS = [X, (2, 5, 8), (2, 5, 4)]
PADDING = ints([1, 1, 0], [1, 0, 0])
EMBEDDINGS = [(5, 8), (6, 8), (2, 8), (8,), (8,)]
IMAGE = [(1, 2, 5, 5), (3, 2, 3, 3), (3,)]
TWO = {"num_heads": 2}


@pytest.mark.parametrize(
    ("name", "operands", "attributes"),
    [
        ("GroupNormalization", [(2, 6, 4), (2,), (2,)], {"num_groups": 2, "opset": 18}),
        ("LpNormalization", [X], {"p": 1, "axis": 1}),
        ("LayerNormalization", [X, (8,), (8,)], {"opset": 12}),
        ("SimplifiedLayerNormalization", [X, (8,)], {"epsilon": 0.1}),
        (
            "Attention",
            [*CROSS[:1] * 3, np.tri(3, k=-1, dtype=bool)],
            {"opset": 23, "q_num_heads": 2, "kv_num_heads": 2},
        ),
        (MS + "Gelu", [X], {}),
        (MS + "BiasGelu", [X, (8,)], {}),
        (MS + "FastGelu", [X], {}),
        (MS + "FastGelu", [X, (8,)], {}),
        (MS + "QuickGelu", [X], {}),
        (MS + "QuickGelu", [X], {"alpha": 1.0}),
        (MS + "FusedMatMul", [X, (2, 5, 8)], {"transB": 1, "alpha": 0.3}),
        (
            MS + "FusedMatMul",
            [(8, 2, 3), (8, 2, 5)],
            {"transA": 1, "transBatchA": 1, "transBatchB": 1},
        ),
        (
            MS + "FusedGemm",
            [(3, 8), (5, 8), (5,)],
            {"transB": 1, "activation": "LeakyRelu", "activation_alpha": 0.2},
        ),
        (MS + "FusedConv", [*IMAGE, (1, 3, 3, 3)], {"activation": "Relu"}),
        (MS + "FusedConv", IMAGE, {"activation": "Clip", "activation_params": [-0.5, 0.5]}),
        (MS + "FusedConv", IMAGE, {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]}),
        (MS + "SkipLayerNormalization", [X, (3, 8), (8,)], {}),
        (MS + "SkipLayerNormalization", [X, X, (8,), (8,), (8,)], {"outputs": "y,,,sum"}),
        (MS + "SkipSimplifiedLayerNormalization", [X, X, (8,), (8,)], {"outputs": "y,,,sum"}),
        (
            MS + "EmbedLayerNormalization",
            [IDS, PADDING, *EMBEDDINGS, PADDING],
            {"outputs": "y,n,sum"},
        ),
        (
            MS + "EmbedLayerNormalization",
            [IDS, None, (5, 8), (6, 8), None, (8,), (8,), None, IDS],
            {"outputs": "y,n"},
        ),
        (MS + "Attention", PROJECTED, {**TWO, "unidirectional": 1, "scale": 0.7}),
        (MS + "Attention", [*PROJECTED, ints(3, 1)], TWO),
        (MS + "Attention", [*PROJECTED, ints(3, 2, 1, 0)], TWO),
        (MS + "Attention", [*PROJECTED, PADDING], {**TWO, "mask_filter_value": -2.0}),
        (MS + "Attention", [*PROJECTED, np.stack([np.tri(3, dtype=np.int32)] * 2)], TWO),
        (MS + "Attention", [*PROJECTED, PADDING, None, (1, 2, 3, 3)], TWO),
        (MS + "Attention", [X, (8, 14), (14,)], {**TWO, "qkv_hidden_sizes": [4, 4, 6]}),
        (MS + "MultiHeadAttention", CROSS, TWO),
        (MS + "MultiHeadAttention", [*CROSS, (20,), ints(5, 2), (2, 2, 3, 5)], TWO),
        (MS + "MultiHeadAttention", [X, X, X, None, PADDING], {**TWO, "unidirectional": 1}),
    ],
)
def test_operator(agrees, name, operands, attributes):
    agrees(name, operands, **attributes)


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "cause"),
    [
        ("GRU", recurrent_operands("GRU", 1, ints(1, 5, 2)), {}, "sequence lengths in"),
        ("LSTM", recurrent_operands("GRU", 1), {}, "expected W of shape"),
        ("RNN", recurrent_operands("RNN", 1), {"activations": ["Sine"]}, "activation 'Sine'"),
        ("GroupNormalization", [X, (3,), (3,)], {"opset": 21, "num_groups": 2}, "into 2 groups"),
        ("Attention", [X, X, X], {"opset": 23}, "number of heads"),
        ("Attention", [(1, 3, 2, 2), (1, 2, 2, 2), (1, 2, 2, 2)], {"opset": 23}, "key heads"),
        (
            "RotaryEmbedding",
            [X, (4, 2), (4, 2), IDS.astype(np.int64)],
            {"opset": 23, **TWO},
            "a position in",
        ),
        (MS + "Attention", PROJECTED, {**TWO, "do_rotary": 1}, "do_rotary"),
        (MS + "Attention", [*PROJECTED, None, (2, 2, 2, 1, 4)], TWO, "key cache"),
        (MS + "Attention", [*PROJECTED, ints(*range(8))], TWO, "broadcast"),
        (MS + "MultiHeadAttention", [(2, 3, 2, 3, 4)], TWO, "packed"),
        (MS + "SkipLayerNormalization", [X], {}, "input 1 is missing"),
    ],
)
def test_refusal(engine, name, operands, attributes, cause):
    with pytest.raises(RefusalError, match=cause):
        engine(*single_node(name, operands, **attributes))

"""Whenever the server takes a model's rows to be independent, they are.

With a batch limit of 1 it runs each row of such a model alone, while ONNX Runtime runs them all
together. Extents are mostly equal to the batch size, so that mixing axes up still gives a result.
"""

import random

import networks
import numpy as np
import onnxruntime
from batching import runs
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as oracle_errors

ROWS = 3
SEEDS = 300
REFUSALS = (oracle_errors.Fail, oracle_errors.InvalidArgument, oracle_errors.RuntimeException)


class Chain:
    """Random steps from "x". `self.Add(a, b)` adds a node; arrays and lists become constants."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        self.x = self.weights(ROWS, 3, self.random.choice([1, 3]), 3)
        self.last, self.result = "x", self.x
        steps = self.random.randint(2, 4)
        while steps:
            kept = len(self.nodes)
            output = self.step(self.last, self.result.shape)
            try:
                options = onnxruntime.SessionOptions()
                options.log_severity_level, options.intra_op_num_threads = 4, 1
                options.graph_optimization_level = onnxruntime.GraphOptimizationLevel(0)
                oracle = onnxruntime.InferenceSession(self.model(output), options)
                [result] = oracle.run(None, {"x": self.x})
            except REFUSALS:
                result = None
            if result is None or not result.size or not 0 < result.ndim <= 5:
                del self.nodes[kept:]
            else:
                self.last, self.result, steps = output, result, steps - 1

    def __getattr__(self, op_type):
        def add(*operands, **attributes):
            inputs = [self.name(operand) for operand in operands]
            output = f"t{len(self.nodes)}"
            self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
            return output

        return add

    def name(self, operand):
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(np.array(operand), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape):
        return self.numbers.normal(size=shape).astype(np.float32)

    def model(self, output):
        ports = [networks.port("x", ["batch", *self.x.shape[1:]])], [networks.port("y", None)]
        nodes = [*self.nodes, helper.make_node("Identity", [output], ["y"])]
        graph = helper.make_graph(nodes, "chain", *ports, self.constants)
        opsets = [helper.make_opsetid("", 18)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()

    def step(self, t, shape):
        pick, rank = self.random.choice, len(shape)
        axis = self.random.randrange(-rank, rank)

        def extent(i):
            return self.Gather(self.Shape(t), [i])

        def target():
            parts = [pick([extent(i), extent(i), [0], [size]]) for i, size in enumerate(shape)]
            if rank > 1 and pick([False, True]):
                i = self.random.randrange(rank - 1)
                parts[i : i + 2] = [pick([[-1], self.Mul(extent(i), extent(i + 1))])]
            if pick([False, True]):
                self.random.shuffle(parts)
            return self.Concat(*parts, axis=0)

        def other():
            extents = [pick([1, 1, size]) for size in shape[self.random.randrange(rank) :]]
            return pick([self.weights(*extents), self.Tanh(t), "x", self.Transpose(t)])

        def lstm():
            state = self.ConstantOfShape(self.Concat([1], extent(1), [3], axis=0))
            w, r = self.weights(1, 12, shape[-1]), self.weights(1, 12, 3)
            y = self.LSTM(t, w, r, "", "", state, state, hidden_size=3)
            return self.Transpose(y, perm=[2, 0, 1, 3])

        steps = [
            lambda: self.Transpose(t, perm=self.random.sample(range(rank), rank)),
            lambda: self.Reshape(t, target()),
            lambda: self.Reshape(t, pick([[-1], [-1, 3], [3, -1], [0, -1], [-1, 9], [0, 0, -1]])),
            lambda: self.Flatten(t, axis=axis),
            lambda: self.Unsqueeze(t, [axis]),
            lambda: self.Squeeze(t, [axis]),
            lambda: self.Mul(t, other()),
            lambda: self.MatMul(t, other()),
            lambda: self.MatMul(other(), t),
            lambda: self.Gemm(t, self.weights(3, 3), other(), transA=pick([0, 1])),
            lambda: self.Concat(t, other(), axis=axis),
            lambda: self.Concat(t, self.Expand(self.weights(1), self.Shape(t)), axis=axis),
            lambda: self.Softmax(t, axis=axis),
            lambda: self.CumSum(t, axis),
            lambda: self.ReduceSum(t, [axis], keepdims=pick([0, 1])),
            lambda: self.LayerNormalization(t, self.weights(shape[-1]), axis=pick([-1, axis])),
            lambda: self.Gather(t, pick([0, [0, -1, 0], [[0], [-1]]]), axis=axis),
            lambda: self.Slice(t, *pick([([1], [9]), ([0], [2**62])]), [axis]),
            lambda: self.Slice(t, [-1], [-(2**62)], [axis], [-1]),
            lambda: self.Pad(t, pick([[1, 0], [1, -1]]), "", [axis]),
            lambda: self.Tile(t, [pick([1, 1, 2]) for _ in shape]),
            lambda: self.Add(t, self.Cast(extent(axis), to=1)),
            lambda: self.Conv(t, self.weights(3, 3, 1, 1)),
            lambda: self.Transpose(t, perm=[1, 0, *range(2, rank)]),
            lstm,
        ]
        return pick(steps)()


def test_rows_that_run_apart_give_what_they_give_together(serve, repository):
    server = serve(repository, "--workers", 1, "--max-batch-size", 1)
    split = 0
    for seed in range(SEEDS):
        chain, name = Chain(seed), f"seed{seed}"
        networks.store(repository, name, chain.model(chain.last))
        server.client.load_model(name)
        actual = server.infer(name, x=chain.x)
        np.testing.assert_allclose(actual, chain.result, 1e-3, 1e-3, err_msg=name, strict=True)
        split += runs(server, name) == ROWS
        server.client.unload_model(name)
    assert SEEDS / 5 < split < SEEDS * 4 / 5

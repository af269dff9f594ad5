"""Grows a seeded graph a motif at a time. The oracle supplies shapes and rejects invalid motifs."""

import random

import numpy as np
from onnx import helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as oracle_errors
from runner import oracle

# Every graph runs twice, with these sizes for its free axes.
FREE_AXES = {"batch": (2, 1), "height": (7, 10), "width": (9, 6)}
RUNS = range(2)
# Of an output's largest finite magnitude, or of 1 if that is less.
TOLERANCE = 1e-4


class UnsuitableError(Exception):
    """The motif does not fit the tensor that it was given."""


def require(condition):
    if not condition:
        raise UnsuitableError


def make_model(nodes, inputs, outputs, constants):
    read = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        "random",
        inputs,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [tensor for name, tensor in constants.items() if name in read],
    )
    # Before opset 22, ONNX infers other shapes for ceil mode than the oracle computes.
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)


def declare(name, array, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


class RandomGraph:
    """Tensors are names. `g.Add(x, 1.0)` adds a node; operands that are not names are constants."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.inputs, self.pool = [], [], []
        self.constants, self.arrays, self.tolerances = {}, {}, {}
        self.evaluated = 0
        self.tolerance = TOLERANCE
        free = {name for name in FREE_AXES if self.chance(0.4)}
        batch, height, width = (
            name if name in free else self.pick(1, 2, 3) if name == "batch" else self.pick(5, 7, 8)
            for name in FREE_AXES
        )
        channels = self.pick(1, 3, 5, 7, 17, 33)
        self.input([batch, channels, height, width])
        self.input(self.pick([batch, height, channels], [batch, height, height], [height, width]))

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def mostly(self, hit, *near_misses):
        return hit if self.chance(0.85) else self.pick(*near_misses)

    def input(self, dims):
        name = f"x{len(self.inputs)}"
        shapes = [[FREE_AXES[d][run] if d in FREE_AXES else d for d in dims] for run in RUNS]
        self.arrays[name] = [self.numbers.standard_normal(s, np.float32) for s in shapes]
        self.inputs.append(declare(name, self.arrays[name][0], dims))
        self.pool.append(name)

    def constant(self, value):
        array = np.asarray(value)
        name = f"c{len(self.constants)}"
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants[name] = numpy_helper.from_array(array, name)
        return name

    def weights(self, *shape, scale=1.0):
        return self.constant(self.numbers.standard_normal(shape) * scale)

    def __getattr__(self, op_type):
        def add(*operands, outputs=1, **attributes):
            inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
            name = f"{op_type}{len(self.nodes)}"
            names = [f"{name}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op_type, inputs, names, name, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def values(self, name):
        self._evaluate()
        return self.arrays[name]

    def shape(self, name):
        """With None for an extent that differs between the runs."""
        first, second = (array.shape for array in self.values(name))
        return [a if a == b else None for a, b in zip(first, second, strict=True)]

    def rank(self, name):
        return len(self.shape(name))

    def fixed(self, name, axis):
        extent = self.shape(name)[axis]
        require(extent is not None)
        return extent

    def axis(self, name):
        return self.random.randrange(-self.rank(name), self.rank(name))

    def like(self, name):
        """Some tensor of the same shape, perhaps the same one."""
        shapes = [array.shape for array in self.values(name)]
        twins = [x for x in self.pool if [array.shape for array in self.arrays[x]] == shapes]
        return self.pick(*twins or [name])

    def grow(self, motif):
        """Applies `motif(graph, tensor)`, unless it turns out not to fit."""
        start = len(self.nodes)
        self.tolerance = TOLERANCE
        try:
            result = motif(self, self.pool[-1] if self.chance(0.5) else self.pick(*self.pool))
            self._evaluate()
        except UnsuitableError:
            for node in self.nodes[start:]:
                for name in node.output:
                    self.arrays.pop(name, None)
            del self.nodes[start:]
            self.evaluated = start
            return False
        inner = [name for node in self.nodes[start:] for name in node.output if name != result]
        # Another reader of an intermediate must stop a fusion from swallowing it.
        for name in [*(name for name in inner if self.chance(0.04)), result]:
            self.tolerances[name] = self.tolerance
            if self.tolerance == TOLERANCE and self._is_tame(name):
                self.pool.append(name)
        return True

    def finish(self):
        """Returns the model, the feeds of each run, and each output's tolerance."""
        read = {name for node in self.nodes for name in node.input}
        last = self.pool[-1]
        outputs = [x for x in self.tolerances if self.chance(0.2 if x in read else 0.95)]
        outputs = list(dict.fromkeys([*outputs, last]))
        model = make_model(self.nodes, self.inputs, [], self.constants)
        for name in outputs:
            model.graph.output.append(declare(name, self.arrays[name][0], None))
        feeds = [{x.name: self.arrays[x.name][run] for x in self.inputs} for run in RUNS]
        return model, feeds, [self.tolerances.get(name, TOLERANCE) for name in outputs]

    def _is_tame(self, name):
        """Whether more can be built on it without magnifying rounding errors."""
        return all(
            x.dtype == np.float32 and 2 <= x.ndim <= 5 and 0 < x.size < 20000 and abs(x).max() < 30
            for x in self.arrays[name]
        )

    def _evaluate(self):
        nodes = self.nodes[self.evaluated :]
        if not nodes:
            return
        known = sorted({name for node in nodes for name in node.input if name in self.arrays})
        outputs = [name for node in nodes for name in node.output]
        inputs = [declare(name, self.arrays[name][0], None) for name in known]
        try:
            session = oracle(make_model(nodes, inputs, outputs, self.constants))
            runs = [session.run(None, {x: self.arrays[x][run] for x in known}) for run in RUNS]
        except (
            oracle_errors.Fail,
            oracle_errors.InvalidArgument,
            oracle_errors.RuntimeException,
        ) as error:
            raise UnsuitableError from error
        self.arrays.update(zip(outputs, zip(*runs, strict=True), strict=True))
        self.evaluated = len(self.nodes)

"""Small ONNX models, serialised."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

TYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
TYPES += ["float32", "float64"]


def port(name, shape, dtype="float32"):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def model(nodes, inputs, outputs, **weights):
    constants = [numpy_helper.from_array(np.float32(v), name) for name, v in weights.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, constants)
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def scale(factor, shape=("batch", 4)):
    node = helper.make_node("Mul", ["x", "factor"], ["y"])
    return model([node], [port("x", shape)], [port("y", shape)], factor=factor)


def identity(shape, dtype="float32", output="y"):
    node = helper.make_node("Identity", ["x"], [output])
    return model([node], [port("x", shape, dtype)], [port(output, shape, dtype)])


def sum_and_difference():
    nodes = [
        helper.make_node("Add", ["a", "b"], ["sum"]),
        helper.make_node("Sub", ["a", "b"], ["difference"]),
    ]
    a, b, *outputs = (port(name, ["n"]) for name in ["a", "b", "sum", "difference"])
    return model(nodes, [a, b], outputs)


def echo_every_type():
    return model(
        [helper.make_node("Identity", [name], [f"{name}_out"]) for name in TYPES],
        [port(name, [2], name) for name in TYPES],
        [port(f"{name}_out", [2], name) for name in TYPES],
    )


def extremes(name):
    if name == "bool":
        return np.array([False, True])
    limits = np.finfo(name) if "float" in name else np.iinfo(name)
    return np.array([limits.min, limits.max], dtype=name)


def unknown_operator():
    node = helper.make_node("Frobnicate", ["x"], ["y"], name="mystery")
    return model([node], [port("x", [4])], [port("y", [4])])


# For a server that is to run `long_loop` until it is stopped. A quick machine reaches the usual
# limit within a second.
ENDLESS_LOOPS = ("--max-loop-trips", 2**62)


def long_loop():
    """Takes as many turns of a loop as its input says."""
    step = [helper.make_node("Identity", ["go"], ["on"]), helper.make_node("Neg", ["a"], ["b"])]
    inputs = [port("turn", [], "int64"), port("go", [], "bool"), port("a", [])]
    body = helper.make_graph(step, "body", inputs, [port("on", [], "bool"), port("b", [])])
    loop = helper.make_node("Loop", ["x", "", "one"], ["y"], body=body)
    return model([loop], [port("x", [1], "int64")], [port("y", [])], one=1)


def integer_product(rows, columns):
    """Sums UINT8 `x` of shape [*rows, 8]. Its OpenCL kernels are few, and quick to build."""
    weights = numpy_helper.from_array(np.ones((8, columns), np.int8))
    nodes = [
        helper.make_node("Constant", [], ["w"], value=weights),
        helper.make_node("MatMulInteger", ["x", "w"], ["y"]),
    ]
    return model(nodes, [port("x", [*rows, 8], "uint8")], [port("y", [*rows, columns], "int32")])


def convnet(layers=4):
    """Equal layers of convolution and ReLU over [batch, 16, size, size]."""
    random = np.random.default_rng(0)
    nodes, weights, last = [], {}, "x"
    for i in range(layers):
        weights[f"w{i}"] = random.normal(0, 0.1, (16, 16, 3, 3))
        conv = helper.make_node("Conv", [last, f"w{i}"], [f"c{i}"], f"conv{i}", pads=[1] * 4)
        last = "y" if i == layers - 1 else f"r{i}"
        nodes += [conv, helper.make_node("Relu", [f"c{i}"], [last], f"relu{i}")]
    shape = ["batch", 16, "height", "width"]
    return model(nodes, [port("x", shape)], [port("y", shape)], **weights)


def convnet_case(seed, batch=1, size=16):
    """An input, and ONNX Runtime's output."""
    x = np.random.default_rng(seed).normal(size=(batch, 16, size, size)).astype(np.float32)
    return x, onnxruntime.InferenceSession(convnet()).run(None, {"x": x})[0]


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) <= 1e-4 * np.linalg.norm(expected)


def store(repository, name, onnx, version=1):
    file = repository / name / str(version) / "model.onnx"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(onnx)
    return file

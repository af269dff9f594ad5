"""Operators with free N, H and W in a server, where different requests wait together."""

import numpy as np
import pytest
from batching import infer_together
from conftest import servers
from vision import Constant, assert_within, model_of, noise

# Images, height and width. The last request cannot join the others.
REQUESTS = [(1, 24, 34), (2, 24, 34), (1, 24, 34), (3, 24, 34), (1, 24, 34), (2, 18, 20)]
HOG = {"window_height": 8, "window_width": 8, "cell_size": 4}
GREY = ("n", "h", "w", 1)
RGB = ("n", "h", "w", 3)


class Floats(tuple):
    """The shape of an FP32 input. A plain tuple is that of a UINT8 one."""

    __slots__ = ()


def weights(*shape):
    return Constant(np.random.default_rng(0).normal(size=shape).astype(np.float32))


# Each is an operator, its operands, its number of outputs and its attributes.
BATCHED = [
    ("ConvertColour", [RGB], 1, {"source": "rgb", "target": "nv12"}),
    ("ConvertColour", [GREY], 1, {"source": "i420", "target": "bgr"}),
    ("CombineChannels", [GREY, GREY], 1, {}),
    ("Normalise", [RGB], 1, {"mean": [0.1, 0.2, 0.3]}),
    ("Letterbox", [RGB], 1, {"height": 9, "width": 7}),
    ("Crop", [RGB], 1, {"height": 9, "width": 7}),
    ("WarpAffine", [RGB, Floats(("n", 2, 3))], 1, {"border": "reflect"}),
    ("Remap", [RGB, weights(5, 4, 2)], 1, {}),
    ("AbsDiff", [RGB, GREY], 1, {}),
    ("Lookup", [RGB, ("n", 3, 256)], 1, {}),
    ("Median", [RGB], 1, {}),
    ("Convolve", [RGB, weights(3, 2)], 1, {"type": "int16"}),
    ("GaussianPyramid", [RGB], 3, {}),
    ("Sobel", [GREY], 2, {}),
    ("Canny", [RGB], 1, {"low": 300, "high": 900}),
    ("Equalise", [RGB], 1, {}),
    ("Integral", [RGB], 1, {}),
    ("MinMax", [RGB], 4, {}),
    ("FastCorners", [GREY], 3, {"max_corners": 20}),
    ("HarrisCorners", [GREY], 3, {"max_corners": 20, "min_distance": 3}),
    ("HogDescriptor", [RGB], 1, HOG),
    ("HogDetect", [RGB, weights(36)], 3, HOG | {"scale_step": 1.5, "min_neighbours": 0}),
    ("OpticalFlow", [GREY, GREY, Floats(("n", 6, 2))], 2, {"size": 5, "iterations": 1}),
]
# The second operand serves all of its request's images, whatever its first axis is called.
UNBATCHED = [
    ("WarpAffine", [RGB, Floats((2, 3))], 1, {"border": "reflect"}),
    ("Add", [RGB, ("h", "w", 3)], 1, {}),
    ("ConvolveSeparable", [RGB, Floats(("n",)), weights(3)], 1, {"type": "int16"}),
]
CASES = {f"{case[0]}_{i}": case for i, case in enumerate(BATCHED + UNBATCHED)}


def request_for(name, number):
    """A model of this request's own shapes, and its feeds."""
    operator, operands, outputs, attributes = CASES[name]
    sizes = dict(zip("nhw", REQUESTS[number], strict=True))

    def fill(operand, seed):
        if isinstance(operand, Constant):
            return operand
        shape = [sizes.get(extent, extent) for extent in operand]
        levels = noise(1, np.prod(shape), images=1, seed=10 * number + seed).reshape(shape)
        return levels / np.float32(16) if isinstance(operand, Floats) else levels

    filled = [fill(operand, seed) for seed, operand in enumerate(operands)]
    return model_of(operator, filled, outputs, **attributes)


def free_model(name):
    model, _ = request_for(name, 0)
    shapes = [operand for operand in CASES[name][1] if not isinstance(operand, Constant)]
    for port, shape in zip(model.graph.input, shapes, strict=True):
        for dim, extent in zip(port.type.tensor_type.shape.dim, shape, strict=True):
            if isinstance(extent, str):
                dim.dim_param = extent
    return model.SerializeToString()


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    repository = tmp_path_factory.mktemp("repository")
    for name in CASES:
        (repository / name / "1").mkdir(parents=True)
        (repository / name / "1/model.onnx").write_bytes(free_model(name))
    with servers(tmp_path_factory) as start:
        yield start(repository, "--workers", 1, "--max-batch-size", 8)


@pytest.mark.parametrize("name", CASES)
def test_each_request_gets_what_it_would_alone(operators, engine, name):
    requests = [request_for(name, number) for number in range(len(REQUESTS))]
    results, runs = infer_together(operators, name, [feeds for _, feeds in requests])
    for result, (model, feeds) in zip(results, requests, strict=True):
        for i, expected in enumerate(engine(model, feeds)):
            assert_within(result.as_numpy(f"y{i}"), expected)
    assert (runs < len(requests)) == (CASES[name] in BATCHED)

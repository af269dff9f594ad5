"""Models of one vision operator, run on all three backends, and images to give them."""

from functools import cache

import numpy as np
import pytest
from harness import outside_data
from onnx import helper, numpy_helper
from PIL import Image
from runner import RefusalError

DOMAIN = "ai.sennit.vision"
PHOTOS = ["astronaut.png", "camera.png", "chelsea.png", "coffee.png", "rocket.jpg"]
# Heights and widths: smaller than any window, and around the vectors' lengths.
ODD_SIZES = [(1, 1), (1, 9), (7, 1), (2, 2), (3, 5), (17, 33), (9, 64), (31, 131)]


class Constant:
    """An operand that is stored in the model."""

    def __init__(self, array):
        self.array = np.asarray(array)


@cache
def photo(name, mode="RGB"):
    """[1,H,W,C]. The test is skipped if there are no outside images."""
    return np.atleast_3d(Image.open(outside_data(f"images/{name}")).convert(mode))[None]


def noise(height, width, channels=1, *, images=2, dtype=np.uint8, seed=0):
    limits = np.iinfo(dtype)
    random = np.random.default_rng([seed, height, width])
    shape = (images, height, width, channels)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def each_image(function, *batches):
    """Applies an OpenCV function to each image, and gives back the channel axis that it drops."""
    return np.stack([np.atleast_3d(function(*images)) for images in zip(*batches, strict=True)])


def model_of(operator, operands, outputs=1, **attributes):
    """Returns a model and its feeds. An operand is an array, a `Constant`, or None to omit it."""
    named = {f"x{i}": operand for i, operand in enumerate(operands)}
    feeds = {name: x for name, x in named.items() if isinstance(x, np.ndarray)}
    results = [f"y{i}" for i in range(outputs)]
    names = ["" if x is None else name for name, x in named.items()]
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, domain=DOMAIN, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(x.array, n) for n, x in named.items() if isinstance(x, Constant)],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def run_everywhere(engine, operator, *operands, outputs=1, tolerance=0, **attributes):
    """The reference backend's output, or a list of several. The others are within `tolerance`."""
    model, feeds = model_of(operator, operands, outputs, **attributes)
    expected = engine(model, feeds, backend="reference", optimise=False)
    for backend, threads in [("cpu", 1), ("cpu", 3), ("opencl", 1)]:
        actual = engine(model, feeds, backend=backend, threads=threads)
        for got, wanted in zip(actual, expected, strict=True):
            assert_within(got, wanted, tolerance, f"{backend} against reference")
    if operator != "DecodeImage":
        assert engine.device_use().kernels_run > 0, "nothing ran on the device"
    return expected[0] if outputs == 1 else expected


def assert_within(actual, expected, tolerance=0, message=""):
    """The same type and shape, and no element further off than `tolerance`."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), message
    np.testing.assert_allclose(
        actual.astype(np.float64), expected, rtol=0, atol=tolerance, err_msg=message
    )


def refusal(engine, operator, *operands, outputs=1, **attributes):
    """The error that loading or running gives."""
    with pytest.raises(RefusalError) as error:
        engine(*model_of(operator, operands, outputs, **attributes))
    return str(error.value)

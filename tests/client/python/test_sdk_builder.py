"""The Python builder against the C++ one, ONNX's own checks and ONNX Runtime."""

import re
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import sennit
from harness import SENNIT, TIMEOUT
from sennit import builder as b
from sennit.builder import Network, Random

IMAGE = b.Input("image", (4, 9, 8))


def every_layer():
    """The network of examples/every_layer.cc."""
    expand = b.Convolution(64, weights=Random(10))
    spatial = b.Depthwise(kernel=3, padding=1, weights=Random(11))
    project = b.Convolution(16, weights=Random(12))
    block = b.Add([expand << b.Clip(0, 6) << spatial << b.Clip(0, 6) << project, b.Identity()])
    return (
        Network()
        << b.Input("image", (3, 32, 32))
        << b.Convolution(16, kernel=3, padding=1, weights=Random(1))
        << b.BatchNormalisation(mean=Random(2), variance=Random(3), scale=Random(4))
        << b.Relu()
        << b.LocalResponseNormalisation(size=3, alpha=0.1)
        << b.Pooling(kernel=3, stride=2)
        << block.named("block")
        << b.Split([4, 12])
        << b.Concat([b.Sigmoid(), b.LeakyRelu(0.1) << b.Tanh()])
        << b.Deconvolution(8, kernel=2, stride=2, weights=Random(5))
        << b.Pooling("average", kernel=3, padding=1)
        << b.LocallyConnected(
            8, kernel=(3, 2), stride=4, padding=(1, 0), weights=Random(8), bias=Random(9)
        )
        << b.Output("features")
        << b.Target("cpu")
        << b.Concat([b.GlobalPooling("max"), b.GlobalPooling("average")])
        << b.Reshape([-1])
        << b.FullyConnected(10, weights=Random(6), bias=Random(7))
        << b.Softmax()
    )


def built(layers):
    """ONNX's full check infers each shape, and compares it with the builder's."""
    model = onnx.load_from_string((Network() << layers).to_onnx())
    onnx.checker.check_model(model, full_check=True)
    return model


def run(model, **inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)


def test_both_builders_make_the_same_model(tmp_path):
    subprocess.run([SENNIT.with_name("every_layer"), tmp_path / "cpp"], check=True, timeout=TIMEOUT)
    every_layer().save(tmp_path / "python")
    theirs, ours = (onnx.load_from_string((tmp_path / f).read_bytes()) for f in ["cpp", "python"])
    onnx.checker.check_model(ours, full_check=True)

    def outline(model):
        nodes = [(n.name, n.op_type, list(n.metadata_props)) for n in model.graph.node]
        return nodes, sorted(tensor.raw_data for tensor in model.graph.initializer)

    assert outline(ours) == outline(theirs)
    image = np.random.default_rng(0).standard_normal((3, 3, 32, 32), np.float32)
    np.testing.assert_equal(run(ours, image=image), run(theirs, image=image))


def test_a_deployed_network_agrees_with_onnx_runtime(serve, repository):
    image = np.random.default_rng(0).standard_normal((3, 3, 32, 32), np.float32)
    with sennit.Client(serve(repository, "--workers", 1).address) as client:
        client.deploy(every_layer(), name="m")
        outputs = client.infer("m", image=image)
    oracle = onnxruntime.InferenceSession(every_layer().to_onnx())
    for name in ["features", "output"]:
        (expected,) = oracle.run([name], {"image": image})
        np.testing.assert_allclose(outputs[name], expected, rtol=1e-4, atol=1e-5, strict=True)


WINDOW = {"kernel": (3, 2), "stride": (2, 1), "padding": ((0, 1), (2, 0))}
FILTER = {**WINDOW, "dilation": (1, 3), "weights": Random(1), "bias": Random(2)}


@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        (b.Convolution(6, groups=2, **FILTER), (6, 5, 6)),
        (b.Convolution(np.int64(2), padding=(1, 2), weights=Random(1)), (2, 11, 12)),
        (b.Deconvolution(6, groups=2, **FILTER), (6, 17, 10)),
        (b.Depthwise(multiplier=2, **FILTER), (8, 5, 6)),
        (b.Pooling("average", **WINDOW), (4, 5, 8)),
        (b.FullyConnected(3, weights=Random(1)) << b.Softmax(-1), (3,)),
        (b.Reshape([2, -1, 3]), (2, 48, 3)),
        (b.Split([3, 5], -1) << b.Concat([b.Relu(), b.Identity()], 3), (4, 9, 8)),
        (b.Add([b.GlobalPooling("max"), b.Identity(), b.Relu()]), (4, 9, 8)),
        (b.Identity(), (4, 9, 8)),
    ],
)
def test_shapes(layers, shape):
    (output,) = run(built(IMAGE << layers), image=np.ones((2, 4, 9, 8), np.float32))
    assert output.shape == (2, *shape)


def test_a_locally_connected_layer_has_weights_for_each_position():
    random = np.random.default_rng(0)
    weights, bias = random.standard_normal((5, 8, 3, 4, 3, 2)), random.standard_normal((3, 5, 8))
    image = random.standard_normal((2, 4, 9, 8), np.float32)
    model = built(IMAGE << b.LocallyConnected(3, **WINDOW, weights=weights, bias=bias))

    padded = np.pad(image, [(0, 0), (0, 0), (0, 2), (1, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2]
    expected = np.einsum("ncyxij,yxocij->noyx", patches, weights) + bias
    np.testing.assert_allclose(run(model, image=image)[0], expected, atol=1e-5)


def test_weights_from_arrays_lists_and_files(tmp_path):
    weights = np.arange(6.0).reshape(3, 2)
    np.save(tmp_path / "w.npy", np.asfortranarray(weights.astype(">f2")))
    for source in [weights, weights.astype(int).tolist(), b.Npy(tmp_path / "w.npy")]:
        model = built(b.Input("x", [2]) << b.FullyConnected(3, weights=source, bias=[1, 2, 3]))
        assert run(model, x=np.float32([[1, 10]]))[0].tolist() == [[11, 34, 57]]


def test_names_and_hints():
    block = (b.Target("opencl") << b.Relu() << b.Tanh().named("x")).named("block")
    merge = b.Add([block, b.Input("y", [1])])
    model = built(
        b.Input("x", [1]) << merge << b.Relu().named("y") << b.Output("a") << b.Output("b")
    )
    assert [(n.name, [p.value for p in n.metadata_props]) for n in model.graph.node] == [
        ("block/Relu_1", ["opencl"]),
        ("block/x", ["opencl"]),
        ("Add_1", []),
        ("y", []),
        ("Output_2.b", []),
    ]
    assert np.ravel(run(model, x=np.float32([[0]]), y=np.float32([[3]]))).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("layers", "complaint"),
    [
        (
            b.Convolution(2, weights=np.ones((2, 4))),
            "layer 'Convolution_1': weights: expected shape (2, 4, 1, 1), got (2, 4)",
        ),
        (b.Depthwise(weights=np.ones((4, 1, 1, 1), int)), "expected floats, got int64"),
        (b.Depthwise(weights=b.Npy("absent.npy")).named("d"), "'d': weights: absent.npy: "),
        (b.FullyConnected(2**30, weights=Random(1)), "2 GiB"),
        (b.Convolution(3, groups=3, weights=Random(1)), "3 groups do not divide 4 input"),
        (b.Convolution(0, weights=Random(1)), "expected channels from 1"),
        (b.Pooling(kernel=9), "leaves nothing of (9, 8)"),
        (b.Pooling(stride=1.5), "expected a stride from 1"),
        (b.Pooling("mean"), "'max' or 'average'"),
        (b.Reshape([-1]) << b.Pooling(), "expected (channels, height, width)"),
        (b.Reshape([-1, 7]), "cannot reshape rows of (4, 9, 8) to (-1, 7)"),
        (b.Split([1, 2]), "add up to 4"),
        (b.Split([1, 3]), "must be followed by a Concat or an Add"),
        (b.Split([1, 3]) << b.Add([b.Relu()] * 3), "a branch for each of 2 parts"),
        (b.Add([b.Pooling(), b.Identity()]), "cannot merge rows of the shapes (4, 4, 4), (4, 9"),
        (b.Concat([b.Pooling(), b.Identity()]), "cannot merge rows"),
        (b.Concat([b.Relu, b.Relu()]), "expected a layer, such as Relu()"),
        (b.Softmax(4), "expected an axis from -4 to 3"),
        (b.Relu().named("r") << b.Tanh().named("r"), "two layers are named 'r'"),
        (b.Output("image"), "two inputs or outputs are named 'image'"),
        (b.Target("gpu"), "'any', 'cpu' or 'opencl'"),
    ],
)
def test_errors_name_the_layer_and_the_cause(layers, complaint):
    with pytest.raises(sennit.InvalidArgumentError, match=re.escape(complaint)):
        (Network() << IMAGE << layers).to_onnx()

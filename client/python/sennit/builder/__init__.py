"""Describes a network layer by layer, and saves it as standard ONNX.

net = Network()
net << Input("image", (1, 28, 28)) << FullyConnected(10, weights=Random(1)) << Softmax()
client.deploy(net, name="m")
"""

from sennit.builder._layer import Identity, Layer, Network, Target
from sennit.builder._locally_connected import LocallyConnected
from sennit.builder._plain import (
    Clip,
    LeakyRelu,
    LocalResponseNormalisation,
    Relu,
    Sigmoid,
    Softmax,
    Tanh,
)
from sennit.builder._structure import Add, Concat, Input, Output, Reshape, Split
from sennit.builder._vision import EncodedImageInput, ImageInput, Outputs, Select, Vision
from sennit.builder._weighted import (
    BatchNormalisation,
    Convolution,
    Deconvolution,
    Depthwise,
    FullyConnected,
)
from sennit.builder._weights import Npy, Random
from sennit.builder._window import GlobalPooling, Pooling

__all__ = [
    "Add",
    "BatchNormalisation",
    "Clip",
    "Concat",
    "Convolution",
    "Deconvolution",
    "Depthwise",
    "EncodedImageInput",
    "FullyConnected",
    "GlobalPooling",
    "Identity",
    "ImageInput",
    "Input",
    "Layer",
    "LeakyRelu",
    "LocalResponseNormalisation",
    "LocallyConnected",
    "Network",
    "Npy",
    "Output",
    "Outputs",
    "Pooling",
    "Random",
    "Relu",
    "Reshape",
    "Select",
    "Sigmoid",
    "Softmax",
    "Split",
    "Tanh",
    "Target",
    "Vision",
]

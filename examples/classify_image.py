"""Rebuilds a pretrained ResNet with the layer builder, deploys it, and classifies images.

pip install huggingface_hub pillow safetensors
python examples/classify_image.py photo.jpg
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import sennit
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps
from safetensors.numpy import load_file
from sennit import builder as b

Tensors = dict[str, NDArray[Any]]
Config = dict[str, Any]


def fetch(model: str, file: str) -> Path:
    return Path(model, file) if Path(model).is_dir() else Path(hf_hub_download(model, file))


def convolution(tensors: Tensors, name: str, stride: int = 1) -> b.Layer:
    weights = tensors[f"{name}.convolution.weight"]
    channels, _, kernel, _ = weights.shape
    return b.Convolution(
        channels, kernel=kernel, stride=stride, padding=kernel // 2, weights=weights
    ) << b.BatchNormalisation(
        mean=tensors[f"{name}.normalization.running_mean"],
        variance=tensors[f"{name}.normalization.running_var"],
        scale=tensors[f"{name}.normalization.weight"],
        bias=tensors[f"{name}.normalization.bias"],
    )


def residual_block(tensors: Tensors, config: Config, name: str, stride: int) -> b.Layer:
    strides = [stride, 1]
    if config["layer_type"] == "bottleneck":
        strides = [stride, 1, 1] if config.get("downsample_in_bottleneck") else [1, stride, 1]
    body = convolution(tensors, f"{name}.layer.0", strides[0])
    for index in range(1, len(strides)):
        body <<= b.Relu() << convolution(tensors, f"{name}.layer.{index}", strides[index])
    shortcut: b.Layer = b.Identity()
    if f"{name}.shortcut.convolution.weight" in tensors:
        shortcut = convolution(tensors, f"{name}.shortcut", stride)
    return b.Add([body, shortcut]) << b.Relu()


def resnet(tensors: Tensors, config: Config, size: int) -> b.Network:
    net = b.Network() << b.Input("image", (3, size, size))
    net << convolution(tensors, "resnet.embedder.embedder", stride=2) << b.Relu()
    net << b.Pooling(kernel=3, stride=2, padding=1)
    for stage, depth in enumerate(config["depths"]):
        for block in range(depth):
            halves = block == 0 and (stage > 0 or config["downsample_in_first_stage"])
            name = f"resnet.encoder.stages.{stage}.layers.{block}"
            net << residual_block(tensors, config, name, 2 if halves else 1).named(name)
    weights, bias = tensors["classifier.1.weight"], tensors["classifier.1.bias"]
    net << b.GlobalPooling("average") << b.FullyConnected(len(bias), weights=weights, bias=bias)
    return net << b.Softmax() << b.Output("probabilities")


def read_image(path: Path, preprocessing: Config) -> NDArray[np.float32]:
    """The centre of the image, normalised as in training, with its channels first."""
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file).convert("RGB")
    side = min(image.size) * preprocessing["crop_pct"]
    left, top = (image.width - side) / 2, (image.height - side) / 2
    size = (preprocessing["size"],) * 2
    centre = image.resize(size, Image.Resampling.BICUBIC, (left, top, left + side, top + side))
    pixels = (np.asarray(centre) / 255 - preprocessing["image_mean"]) / preprocessing["image_std"]
    return np.asarray(pixels, np.float32).transpose(2, 0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description="Classifies images with a pretrained ResNet.")
    parser.add_argument("images", nargs="+", type=Path)
    parser.add_argument("--server", default="127.0.0.1:8001")
    parser.add_argument(
        "--model", default="microsoft/resnet-50", help="a name on Hugging Face, or a folder"
    )
    arguments = parser.parse_args()
    config = json.loads(fetch(arguments.model, "config.json").read_bytes())
    if config["model_type"] != "resnet":
        sys.exit(f"{arguments.model} is not a ResNet")
    preprocessing = json.loads(fetch(arguments.model, "preprocessor_config.json").read_bytes())
    tensors = load_file(fetch(arguments.model, "model.safetensors"))
    labels = [config["id2label"][str(index)] for index in range(len(config["id2label"]))]

    with sennit.Client(arguments.server) as client:
        client.deploy(resnet(tensors, config, preprocessing["size"]), name="resnet", labels=labels)
        requests = ({"image": read_image(path, preprocessing)[None]} for path in arguments.images)
        for path, outputs in zip(arguments.images, client.stream("resnet", requests), strict=True):
            probabilities = outputs["probabilities"][0]
            for index in np.argsort(-probabilities)[:3]:
                print(f"{path}\t{probabilities[index]:.3f}\t{labels[index]}")


if __name__ == "__main__":
    try:
        main()
    except (sennit.SennitError, OSError) as error:
        sys.exit(str(error))

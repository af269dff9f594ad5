"""Exports well-known networks to DIR/NAME.onnx, with a dynamic batch axis.

Needs PyTorch, torchvision, timm and onnx. The ResNets are pretrained and come from the Hugging Face
hub. MobileNetV2 and SqueezeNet have seeded random weights: they test arithmetic and speed, and
their answers mean nothing.
"""

import argparse
from functools import partial
from pathlib import Path

import timm
import torch
import torchvision
from torch import nn

IMAGE_SHAPE = (3, 224, 224)


def pretrained(name):
    return timm.create_model(name, pretrained=True)


def calibrated(name):
    """A random torchvision network whose output depends on its input.

    With the default batch-norm statistics the signal fades layer by layer, and any engine would
    match the oracle on an output that is only the last bias.
    """
    model = torchvision.models.get_model(name, weights=None)
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
            if module.bias is not None:
                nn.init.normal_(module.bias, std=0.1)
        elif isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.weight, 0.75, 1.25)
            nn.init.normal_(module.bias, mean=0.5, std=0.2)
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(8, *IMAGE_SHAPE))
    return model


MODELS = {
    "resnet50": partial(pretrained, "hf-hub:timm/resnet50.a1_in1k"),
    "resnet18": partial(pretrained, "hf-hub:timm/resnet18.a1_in1k"),
    "mobilenet_v2": partial(calibrated, "mobilenet_v2"),
    "squeezenet1_1": partial(calibrated, "squeezenet1_1"),
}


def export(name, path):
    torch.manual_seed(0)
    torch.onnx.export(
        MODELS[name]().eval(),
        (torch.randn(1, *IMAGE_SHAPE),),
        path,
        input_names=["input"],
        output_names=["logits"],
        dynamic_axes={"input": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=MODELS, metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--dir", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.dir.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        path = arguments.dir / f"{name}.onnx"
        export(name, path)
        print(path)


if __name__ == "__main__":
    main()

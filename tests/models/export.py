"""Exports well-known networks to DIR/NAME.onnx, with dynamic batch and length axes.

Needs PyTorch, torchvision, timm, transformers, onnx and onnxscript. MobileNetV2 and SqueezeNet have
seeded random weights: they test arithmetic and speed, and their answers mean nothing. The others
are pretrained and come from the Hugging Face hub.
"""

import argparse
import shutil
from functools import partial
from pathlib import Path

import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from torch import nn

IMAGE_SHAPE = (3, 224, 224)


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


class Outputs(nn.Module):
    """A transformers model with positional inputs and a tuple of outputs."""

    def __init__(self, model, input_names, output_names):
        super().__init__()
        self.model, self.input_names, self.output_names = model, input_names, output_names

    def forward(self, *inputs):
        result = self.model(**dict(zip(self.input_names, inputs, strict=True)))
        return tuple(result[name] for name in self.output_names)


def export(model, path, inputs, free_axes, output_names=("logits",), dynamo=False):
    """`dynamo` chooses between PyTorch's two exporters."""
    if isinstance(model, transformers.PreTrainedModel):
        model = Outputs(model, list(inputs), output_names)
    if dynamo:
        options = {"dynamic_shapes": ((free_axes,) * len(inputs),), "external_data": False}
    else:
        axes = dict.fromkeys(inputs, free_axes) | {name: {0: "batch"} for name in output_names}
        options = {"dynamic_axes": axes, "opset_version": 17}
    torch.onnx.export(
        model.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=list(output_names),
        dynamo=dynamo,
        **options,
    )


def classifier(create, name, path):
    export(create(name), path, {"input": torch.randn(1, *IMAGE_SHAPE)}, {0: "batch"})


def vit(path):
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export(model, path, {"pixel_values": torch.randn(2, *IMAGE_SHAPE)}, {0: "batch"}, dynamo=True)


def distilgpt2(path):
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2", use_cache=False)
    tokens = torch.randint(1000, (2, 9))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    export(model, path, inputs, {0: "batch", 1: "length"}, dynamo=True)


def detr(path):
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    inputs = {"pixel_values": torch.randn(2, *IMAGE_SHAPE)}
    export(model, path, inputs, {0: "batch", 2: "height", 3: "width"}, ("logits", "pred_boxes"))


def minilm(file, path):
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), path)


def pretrained(name):
    import timm  # Importers of this module need not have it.

    return timm.create_model(name, pretrained=True)


MODELS = {
    "resnet50": partial(classifier, pretrained, "hf-hub:timm/resnet50.a1_in1k"),
    "resnet18": partial(classifier, pretrained, "hf-hub:timm/resnet18.a1_in1k"),
    "mobilenet_v2": partial(classifier, calibrated, "mobilenet_v2"),
    "squeezenet1_1": partial(classifier, calibrated, "squeezenet1_1"),
    "minilm": partial(minilm, "model.onnx"),
    "minilm_int8": partial(minilm, "model_quantized.onnx"),
    "vit": vit,
    "distilgpt2": distilgpt2,
    "detr": detr,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all of {', '.join(MODELS)}")
    parser.add_argument("--dir", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.dir.mkdir(parents=True, exist_ok=True)
    for name in arguments.names or MODELS:
        path = arguments.dir / f"{name}.onnx"
        torch.manual_seed(0)
        MODELS[name](path)
        print(path)


if __name__ == "__main__":
    main()

"""Trains LeNet on Fashion-MNIST and writes weights/, labels.txt and samples/ beside this file.

Needs PyTorch, NumPy, Pillow and Debian's dataset-fashion-mnist package.
"""

import argparse
import gzip
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

LABELS = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle-boot",
)
SAMPLE_LABELS = ("t-shirt", "trouser", "dress", "sneaker", "bag")
BATCH_SIZE = 128
PEAK_LEARNING_RATE = 4e-3


def read_split(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    """Returns images as [count, 1, 28, 28] in 0..1, and their class numbers."""

    def read(kind: str, header_size: int) -> Tensor:
        content = gzip.decompress((folder / f"{split}-{kind}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header_size))

    return read("images-idx3", 16).reshape(-1, 1, 28, 28) / 255, read("labels-idx1", 8).long()


def make_lenet() -> nn.Module:
    """The network of lenet.cc without its softmax, which the loss applies."""
    return nn.Sequential(
        OrderedDict(
            conv1=nn.Conv2d(1, 20, 5),
            pool1=nn.MaxPool2d(2),
            conv2=nn.Conv2d(20, 50, 5),
            pool2=nn.MaxPool2d(2),
            flatten=nn.Flatten(),
            fc1=nn.Linear(50 * 4 * 4, 500),
            relu=nn.ReLU(),
            fc2=nn.Linear(500, len(LABELS)),
        )
    )


def train(model: nn.Module, images: Tensor, classes: Tensor, epochs: int) -> None:
    batches = [
        batch for _ in range(epochs) for batch in torch.randperm(len(images)).split(BATCH_SIZE)
    ]
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, PEAK_LEARNING_RATE, len(batches))
    for batch in batches:
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(images[batch]), classes[batch]))
        optimiser.step()
        schedule.step()


def accuracy(model: nn.Module, images: Tensor, classes: Tensor) -> float:
    with torch.no_grad():
        answers = torch.cat([model(batch).argmax(1) for batch in images.split(BATCH_SIZE)])
    return float((answers == classes).double().mean())


def write_weights(model: nn.Module, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, tensor in model.state_dict().items():
        np.save(folder / f"{name.replace('.', '_')}.npy", tensor.contiguous().numpy())


def write_samples(images: Tensor, classes: Tensor, folder: Path) -> None:
    """Saves the first test image of each sample class, whatever the model makes of it."""
    folder.mkdir(parents=True, exist_ok=True)
    for label in SAMPLE_LABELS:
        image = images[classes == LABELS.index(label)][0, 0]
        Image.fromarray((image * 255).round().byte().numpy()).save(folder / f"{label}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).parent)
    parser.add_argument("--epochs", type=int, default=3)
    arguments = parser.parse_args()

    torch.manual_seed(0)
    model = make_lenet()
    for parameter in model.parameters():
        if parameter.dim() == 4:  # Channels-last convolution and pooling train faster on a CPU.
            parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
    train(model, *read_split(arguments.data, "train"), arguments.epochs)
    images, classes = read_split(arguments.data, "t10k")
    print(f"test accuracy: {accuracy(model, images, classes):.2%}")

    write_weights(model, arguments.output / "weights")
    write_samples(images, classes, arguments.output / "samples")
    (arguments.output / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))


if __name__ == "__main__":
    main()

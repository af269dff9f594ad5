"""Writes DIR/photos.npz: each photo, by name, after torchvision's ImageNet pre-processing."""

import argparse
from pathlib import Path

import numpy as np
import torchvision
from PIL import Image


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--dir", type=Path, required=True)
    arguments = parser.parse_args()
    prepare = torchvision.models.ResNet50_Weights.IMAGENET1K_V1.transforms()
    tensors = {path.name: prepare(Image.open(path).convert("RGB")) for path in arguments.photos}
    np.savez(arguments.dir / "photos.npz", **tensors)


if __name__ == "__main__":
    main()

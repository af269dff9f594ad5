"""Makes NAME_int8.onnx from each NAME.onnx with ONNX Runtime's static quantiser.

The result is in QDQ form, with UINT8 activations and INT8 weights scaled per channel. Calibration
uses seeded noise, so the files test arithmetic and speed, not accuracy on photos.
"""

import argparse
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import quantization

CALIBRATION_SAMPLES = 4


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds)

    def get_next(self):
        return next(self.feeds, None)


def noise(path):
    """Feeds for a model of float inputs, with every free axis of size 1."""
    generator = np.random.default_rng(0)
    shapes = {
        port.name: [extent if isinstance(extent, int) else 1 for extent in port.shape]
        for port in onnxruntime.InferenceSession(path).get_inputs()
    }
    return [
        {name: generator.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        for _ in range(CALIBRATION_SAMPLES)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="NAME.onnx")
    for source in parser.parse_args().models:
        target = source.with_stem(f"{source.stem}_int8")
        quantization.quantize_static(
            source,
            target,
            Samples(noise(source)),
            quant_format=quantization.QuantFormat.QDQ,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            per_channel=True,
        )
        print(target)


if __name__ == "__main__":
    main()

"""Trained models on whole test sets, through the server."""

import gzip
from pathlib import Path

import networks
import numpy as np
from harness import ROOT, SENNIT, outside_data

BUNDLED_MODELS = SENNIT.parents[1] / "models"


def read_test_set(folder):
    def read(name, header):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(10_000, 1, 28, 28)
    return images.astype(np.float32) / 255, read("t10k-labels-idx1-ubyte.gz", 8)


def test_mnist_unary_and_streaming(serve, repository):
    images, labels = read_test_set(outside_data("images"))
    networks.store(repository, "mnist", outside_data("zoo/mnist_cntk/model.onnx").read_bytes())
    server = serve(repository)
    output = server.client.get_model_metadata("mnist").outputs[0].name
    requests = [{"Input3": image[None]} for image in images]
    unary = [server.infer("mnist", output, **request).argmax() for request in requests]
    streamed = [result.as_numpy(output).argmax() for result, _ in server.stream("mnist", requests)]
    assert np.sum(unary == labels) == 9890
    assert streamed == unary


def test_bundled_lenet(serve):
    images, labels = read_test_set(Path("/usr/share/datasets/fashion-mnist"))
    server = serve(BUNDLED_MODELS)
    scores = [server.infer("lenet", "probabilities", image=part) for part in np.split(images, 100)]
    assert np.mean(np.concatenate(scores).argmax(1) == labels) >= 0.89

    samples = sorted((ROOT / "examples/lenet/samples").glob("*.png"))
    assert samples
    for sample in samples:
        answer = server.cli("infer", "lenet", "--input", sample, "--top", 1).stdout
        assert sample.stem in answer.lower()

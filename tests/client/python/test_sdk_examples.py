"""The Python examples, on models small enough to work out by hand. tests/slow has the real ones."""

import json

import networks
import numpy as np
import pytest
from conftest import servers
from onnx import helper
from PIL import Image
from python_examples import run_example
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    with servers(tmp_path_factory) as start:
        yield start(tmp_path_factory.mktemp("models"), "--workers", 1)


def save_colour_resnet(folder):
    """Every convolution passes its input on, so each of the two blocks doubles the colour."""
    tensors = {"classifier.1.weight": np.eye(3), "classifier.1.bias": np.zeros(3)}
    block = "resnet.encoder.stages.{}.layers.0"
    names = [f"{block.format(stage)}.layer.{index}" for stage in range(2) for index in range(3)]
    for name in ["resnet.embedder.embedder", *names, f"{block.format(1)}.shortcut"]:
        tensors[f"{name}.convolution.weight"] = np.eye(3).reshape(3, 3, 1, 1)
        for role, value in {"running_mean": 0, "running_var": 1, "weight": 1, "bias": 0}.items():
            tensors[f"{name}.normalization.{role}"] = np.full(3, float(value))
    save_file(tensors, folder / "model.safetensors")
    config = {"model_type": "resnet", "layer_type": "bottleneck", "depths": [1, 1]}
    config |= {"downsample_in_first_stage": False, "id2label": dict(enumerate("RGB"))}
    (folder / "config.json").write_text(json.dumps(config))
    preprocessing = {"size": 16, "crop_pct": 0.875, "image_mean": [0] * 3, "image_std": [2] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))


def test_classify_image(empty, tmp_path):
    save_colour_resnet(tmp_path)
    Image.new("RGB", (40, 30), (255, 102, 0)).save(orange := tmp_path / "orange.png")
    Image.new("RGBA", (9, 20), (0, 102, 255, 255)).save(azure := tmp_path / "azure.png")
    rows = run_example("classify_image.py", empty, "--model", tmp_path, orange, azure)
    assert [label for _, _, label in rows] == list("RGBBGR")
    scores = np.exp([2, 0.8, 0])
    assert [float(row[1]) for row in rows] == pytest.approx([*scores / sum(scores)] * 2, abs=1e-3)


def test_embed_sentences(empty, tmp_path):
    words = {"?": [0, 0, 1], "dog": [1, 0, 0], "puppy": [0.8, 0.6, 0], "tax": [0, 1, 0]}
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    names = ["input_ids", "attention_mask", "token_type_ids"]
    encoder = networks.model(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        [networks.port(name, ["batch", "length"], "int64") for name in names],
        [networks.port("last_hidden_state", ["batch", "length", 3])],
        table=list(words.values()),
    )
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model.onnx").write_bytes(encoder)
    sentences = ["dog", "tax", "puppy", "dog tax"]
    rows = run_example("embed_sentences.py", empty, "--model", tmp_path, *sentences)
    assert rows == [["0.800", "puppy"], ["0.707", "dog tax"], ["0.000", "tax"]]

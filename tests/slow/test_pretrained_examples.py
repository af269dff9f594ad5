"""The Python examples on their real models, which come from Hugging Face."""

import numpy as np
import onnxruntime
import pytest
from harness import outside_data
from huggingface_hub import hf_hub_download
from python_examples import run_example
from tokenizers import Tokenizer

ENCODER = "Xenova/all-MiniLM-L6-v2"


@pytest.mark.parametrize("flags", [[], ["--model", "microsoft/resnet-18"]], ids=["50", "18"])
def test_a_resnet_knows_a_cat_and_a_coffee(serve, repository, flags):
    images = [outside_data(f"images/{name}.png") for name in ["chelsea", "coffee"]]
    cat, coffee = run_example("classify_image.py", serve(repository), *flags, *images)[::3]
    assert cat[2].endswith(" cat")
    assert coffee[2] == "espresso" and float(coffee[1]) > 0.5


def test_embeddings_agree_with_onnx_runtime(serve, repository):
    query, near, far = "A dog runs.", "A puppy is playing.", "Stocks fell today."
    rows = run_example("embed_sentences.py", serve(repository), query, far, near)
    assert [sentence for _, sentence in rows] == [near, far]

    tokenizer = Tokenizer.from_file(hf_hub_download(ENCODER, "tokenizer.json")).compile()
    oracle = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))

    def embed(text):
        ids = np.array([tokenizer.encode(text, padding=None).ids])
        feeds = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        total = oracle.run(["last_hidden_state"], feeds)[0].sum(axis=(0, 1))
        return total / np.linalg.norm(total)

    for cosine, sentence in rows:
        assert float(cosine) == pytest.approx(embed(query) @ embed(sentence), abs=1e-3)

"""Deploys a pretrained sentence encoder, and ranks sentences by their likeness to a query.

pip install huggingface_hub "tokenizers>=1"
python examples/embed_sentences.py "A dog runs." "Stocks fell today." "A puppy is playing."
"""

import argparse
import asyncio
import sys
from pathlib import Path

import numpy as np
import sennit
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

NAME = "sentences"


def fetch(model: str, file: str) -> Path:
    return Path(model, file) if Path(model).is_dir() else Path(hf_hub_download(model, file))


async def embed(client: sennit.AsyncClient, tokens: Encoding) -> NDArray[np.float32]:
    """The mean of the states of the tokens that are not padding, scaled to length 1."""
    outputs = await client.infer(
        NAME,
        input_ids=[tokens.ids],
        attention_mask=[tokens.attention_mask],
        token_type_ids=[tokens.type_ids],
    )
    states = outputs["last_hidden_state"][0]
    mean = states[np.array(tokens.attention_mask, bool)].mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean), np.float32)


async def main() -> None:
    parser = argparse.ArgumentParser(description="Ranks sentences by their likeness to a query.")
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--server", default="127.0.0.1:8001")
    parser.add_argument(
        "--model", default="Xenova/all-MiniLM-L6-v2", help="a name on Hugging Face, or a folder"
    )
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_file(str(fetch(arguments.model, "tokenizer.json"))).compile()
    texts = [tokenizer.encode(text) for text in [arguments.query, *arguments.sentences]]

    async with sennit.AsyncClient(arguments.server) as client:
        await client.deploy(fetch(arguments.model, "onnx/model.onnx"), name=NAME)
        query, *others = await asyncio.gather(*(embed(client, tokens) for tokens in texts))

    cosines = np.stack(others) @ query
    for index in np.argsort(-cosines):
        print(f"{cosines[index]:.3f}\t{arguments.sentences[index]}")


if __name__ == "__main__":
    try:
        asyncio.run(main())
    except (sennit.SennitError, OSError) as error:
        sys.exit(str(error))

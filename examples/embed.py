"""Ranks sentences by how close they are in meaning to the first, with all-MiniLM-L6-v2.

pip install huggingface-hub "tokenizers>=1"
python embed.py "How do I reset my password?" "I forgot my login" "The soup is cold"
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Padding, Tokenizer, Truncation

import ulna

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("query")
parser.add_argument("sentences", nargs="+")
parser.add_argument("--model", default="Xenova/all-MiniLM-L6-v2", help="a repository on Hugging Face")
arguments = parser.parse_args()

session = ulna.load(hf_hub_download(arguments.model, "onnx/model.onnx"))
tokenizer = Tokenizer.from_file(hf_hub_download(arguments.model, "tokenizer.json")).compile()

# Padded only to the longest of the batch: the session takes any shape, and packs its weights once.
texts = [arguments.query, *arguments.sentences]
encodings = tokenizer.encode_batch(texts, padding=Padding(), truncation=Truncation(256))
feeds = {
    "input_ids": np.array([each.ids for each in encodings]),
    "attention_mask": np.array([each.attention_mask for each in encodings]),
    "token_type_ids": np.array([each.type_ids for each in encodings]),
}
tokens = session.run({port.name: feeds[port.name] for port in session.inputs})[0]

# A sentence is the direction of the sum of its tokens, without the padding.
embeddings = (tokens * feeds["attention_mask"][..., None]).sum(axis=1)
embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
similarities = embeddings[1:] @ embeddings[0]
for similarity, sentence in sorted(zip(similarities, arguments.sentences, strict=True), reverse=True):
    print(f"{similarity:6.3f} {sentence}")

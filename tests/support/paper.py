"""A tiny BERT and a tiny world, on which the paper's detector trains in seconds."""

import itertools
import json

import torch
from transformers import BertConfig, BertModel, BertTokenizer

from langchain_pokemqa.text import words

NAMES = ["Ada", "Bo", "Cy", "Di", "Eve", "Flo", "Gus", "Hal", "Ivo", "Jo"]
RELATIONS = ["coach", "doctor", "landlord", "lawyer", "mentor", "tutor"]
EXAMPLES = {
    f"The {relation} of {name} is Zed.": [
        f"Who is the {relation} of {name}?",
        f"Which person is the {relation} of {name}?",
    ]
    for name, relation in itertools.product(NAMES, RELATIONS)
}


def write_encoder(folder):
    text = " ".join(itertools.chain(EXAMPLES, *EXAMPLES.values()))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "?"]
    tokens += sorted({word.key for word in words(text)})
    BertTokenizer({token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = BertConfig(vocab_size=len(tokens), num_hidden_layers=1, initializer_range=0.1, **sizes)
    BertModel(config).save_pretrained(folder)
    return str(folder)


def write_examples_file(path):
    path.write_text(json.dumps([{"edit": s, "questions": q} for s, q in EXAMPLES.items()]))
    return path

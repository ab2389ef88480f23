"""Stands in for `elq.main_dense`: its calls and output, real WordPieces, a four-row catalogue."""

from types import SimpleNamespace

import numpy as np

from langchain_pokemqa.encoders import DEFAULT_ENCODER
from langchain_pokemqa.encoders.bert import load_tokenizer

# Mention, title and score, by row.
CATALOGUE = [
    ("lisbon", "Lisbon", -1.5),
    ("lionel messi", "Lionel Messi", -0.2),
    ("sao tome", "São Tomé", -0.4),
    ("atlantis", "Atlantis", -0.1),
]
ROW_TO_WIKIDATA = {"1": "Q615", "2": "Q3932", "3": "Q404"}


def load_models(args, logger):
    assert args.biencoder_model.endswith("elq_wiki_large.bin")
    assert not hasattr(args, "save_preds_dir")
    pieces = load_tokenizer(DEFAULT_ENCODER, 128)
    tokenizer = SimpleNamespace(
        encode=lambda text: pieces.encode(text, add_special_tokens=False).ids,
        convert_ids_to_tokens=lambda ids: [pieces.id_to_token(id_) for id_ in ids],
    )
    return SimpleNamespace(tokenizer=tokenizer), {}, None, None, {}, {}, ROW_TO_WIKIDATA


def run(args, logger, biencoder, params, encoding, indexer, titles, texts, ids, test_data):
    (sample,) = test_data
    assert sample["text"] == sample["text"].lower()
    if "crash" in sample["text"]:
        raise RuntimeError("out of memory")
    tokens = biencoder.tokenizer.encode(sample["text"])
    found = []
    for row, (mention, title, score) in enumerate(CATALOGUE):
        name = biencoder.tokenizer.encode(mention)
        for start in np.arange(len(tokens)):
            if tokens[start : start + len(name)] == name:
                triple = (str(row), start, start + len(name))
                found.append((np.float32(score), triple, [title, mention]))
    found.sort(reverse=True)
    columns = ("scores", "pred_triples", "pred_tuples_string")
    lists = {name: [entry[place] for entry in found] for place, name in enumerate(columns)}
    return [{**sample, "tokens": tokens, **lists}]

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from langchain_pokemqa.models.prefixes import reuse_prefixes

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENING = "Answer with a name.\n\nQuestion: Who painted Guernica?\nAnswer: Picasso\n\nQuestion: "
PROMPTS = [OPENING + "Who wrote Emma?", OPENING + "Where is Oslo?", "Once", OPENING, OPENING]


def test_a_shared_prefix_is_read_once_and_changes_no_reply():
    model = AutoModelForCausalLM.from_pretrained(SMALL, dtype=torch.float32)
    inputs = [AutoTokenizer.from_pretrained(SMALL)(text, return_tensors="pt") for text in PROMPTS]

    def replies(**options):
        return [model.generate(**each, max_new_tokens=3, **options).tolist() for each in inputs]

    expected, read = replies(), []
    reuse_prefixes(model)
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: read.append(ids[0].numel())
    )
    assert replies() == expected
    assert read[3] < 6 < read[0]
    with pytest.raises(ValueError, match="no_such_option"):
        replies(no_such_option=1)
    assert replies() == expected

"""Edits in the form that MQuAKE and CounterFact use."""

from collections.abc import Mapping
from typing import Any

from langchain_pokemqa.edits.edit import Edit
from langchain_pokemqa.errors import InputError


def edit_from_rewrite(rewrite: Mapping[str, Any]) -> Edit:
    """One `requested_rewrite` item as an edit, whose relation is the item's prompt."""
    try:
        target = rewrite["target_new"]
        value = target["str"] if isinstance(target, Mapping) else target
        return Edit(subject=rewrite["subject"], relation=rewrite["prompt"], object=value)
    except (KeyError, TypeError):
        raise InputError("A requested_rewrite needs subject, prompt and target_new.") from None

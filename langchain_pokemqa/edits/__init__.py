"""Edits, the Chroma store that keeps them, and the files that they travel in."""

from langchain_pokemqa.edits.edit import Edit
from langchain_pokemqa.edits.files import read_edits, write_edits
from langchain_pokemqa.edits.rows import edit_from_rewrite
from langchain_pokemqa.edits.store import Change, EditStore, Version
from langchain_pokemqa.edits.times import Moment, parse_time
from langchain_pokemqa.edits.view import EditView

__all__ = [
    "Change",
    "Edit",
    "EditStore",
    "EditView",
    "Moment",
    "Version",
    "edit_from_rewrite",
    "parse_time",
    "read_edits",
    "write_edits",
]

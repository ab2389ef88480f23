"""Model replies on disk, so that runs which send the same prompt pay for it once."""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.messages import message_to_dict, messages_from_dict
from langchain_core.outputs import ChatGeneration, Generation

from langchain_pokemqa.errors import InputError


class ReplyCache(BaseCache):
    """A SQLite file that processes may share. Replies keep their token counts.

    `model` is part of every key, because LangChain's own key omits a local model's name.
    """

    def __init__(self, path: Path, model: str) -> None:
        self.hits = 0
        self._path, self._model = path, model
        path.parent.mkdir(parents=True, exist_ok=True)
        self._execute("CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply TEXT)")

    def lookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        row = self._execute(
            "SELECT reply FROM replies WHERE key = ?", self._key(prompt, llm_string)
        )
        if row is None:
            return None
        self.hits += 1
        return [
            ChatGeneration(message=messages_from_dict([fields])[0])
            if "data" in fields
            else Generation(**fields)
            for fields in json.loads(row[0])
        ]

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        reply = [
            message_to_dict(one.message) if isinstance(one, ChatGeneration) else one.model_dump()
            for one in return_val
        ]
        key = self._key(prompt, llm_string)
        self._execute("REPLACE INTO replies VALUES (?, ?)", key, json.dumps(reply, default=str))

    def clear(self, **kwargs: Any) -> None:
        self._execute("DELETE FROM replies")

    def _key(self, prompt: str, llm_string: str) -> bytes:
        return sha256(json.dumps([self._model, llm_string, prompt]).encode()).digest()

    def _execute(self, statement: str, *values: object) -> Any:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                return database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise InputError(f"Cannot use {self._path} as a reply cache: {error}.") from error

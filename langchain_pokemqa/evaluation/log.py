"""A run's folder: its settings, and for each method a line for each case."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.evaluation.outcomes import Outcome


class RunLog:
    """Opens a folder only if it is unused, or was written under the same settings."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self._folder, self._settings = folder, settings
        self._settings_path = folder / "settings.json"
        if self._settings_path.exists():
            self._check(self._settings_path, settings)
        elif any(folder.glob("*.jsonl")):
            raise InputError(f"{folder} has logs but no settings.json; name another folder.")

    def read(self, method: str) -> dict[int, Outcome]:
        path, outcomes = self._path(method), {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            # A killed run leaves half a line; that case runs again.
            with suppress(ValidationError):
                outcome = Outcome.model_validate_json(line)
                outcomes[outcome.case_id] = outcome
        return outcomes

    def append(self, method: str, outcome: Outcome) -> None:
        # Not sooner, so that a run with a mistyped option does not claim the folder.
        if not self._settings_path.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            self._settings_path.write_text(json.dumps(self._settings, indent=2) + "\n")
        with self._path(method).open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            opening = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(opening + outcome.model_dump_json().encode() + b"\n")

    def _path(self, method: str) -> Path:
        return self._folder / f"{method}.jsonl"

    def _check(self, path: Path, settings: dict[str, Any]) -> None:
        try:
            earlier = dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{path} is not a run's settings; name another folder.") from None
        changes = [
            f"{name} was {earlier.get(name)}, not {value}"
            for name, value in settings.items()
            if earlier.get(name) != value
        ]
        if changes:
            raise InputError(
                f"{self._folder} holds a run with other settings ({'; '.join(changes)}). "
                "Name another folder."
            )

"""The optional libraries that graphs need."""

from importlib.util import find_spec

from langchain_pokemqa.errors import PokeMQAError


def require_extra() -> None:
    if missing := [name for name in ("duckdb", "matplotlib", "msgspec") if not find_spec(name)]:
        raise PokeMQAError(
            f"Graphs need {', '.join(missing)}. Run: pip install 'langchain-pokemqa[longtail]'"
        )

"""The errors that this package raises, by whose fault they are."""


class PokeMQAError(Exception):
    """Base of every error below."""


class InputError(PokeMQAError, ValueError):
    """The caller's mistake: a bad question, edit, argument or file."""


class StoreError(PokeMQAError):
    """The edit store cannot be opened, read or written."""


class ProviderError(PokeMQAError):
    """A model could not be loaded, or its provider failed."""


class KnowledgeError(PokeMQAError):
    """Wikidata or an entity linker failed."""

"""The paper's knowledge prompt as a LangChain tool."""

from collections.abc import Callable
from typing import Any, Literal

import regex
from langchain_core.tools import ArgsSchema, BaseTool, ToolException
from pydantic import BaseModel, ConfigDict, Field

from langchain_pokemqa.errors import InputError, PokeMQAError
from langchain_pokemqa.knowledge.entities import Entity, plain
from langchain_pokemqa.knowledge.linking import EntityLinker, SearchLinker
from langchain_pokemqa.knowledge.pacing import DEFAULT_TIMEOUT, waiting_at_most
from langchain_pokemqa.knowledge.wikidata import WIKIDATA_API, WikidataClient
from langchain_pokemqa.text import checked_question, fold

_NOTHING_LINKED = "No entity of the question was found in Wikidata."
_VOWEL_SOUND = regex.compile(
    r"(?i:(?!eu|one\b|uni(?![dmn])|u[bkrst][aeiour]|u\.?[kns]\b)[aeiou]|h(?:our|onou?r|eir))"
    r"|[FHLMNRSX](?:[A-Z]{1,2}|[^\WAEIOUa-z]{3})\b|8|1[18](?!\d)"
)


class _Arguments(BaseModel):
    question: str = Field(description="The whole question, as the user wrote it.")


class WikidataKnowledgeTool(BaseTool):
    """Says what a question's key entity is: "Entity of Question: Messi, a human."

    The artifact has `id`, `label`, `description`, `mention`, `kind` and `kind_id`, or is empty
    when nothing links. Names from the question are sent to Wikidata.

    Args:
        contact: Your email address or URL, for which Wikidata allows 20 times the requests.
        endpoint: The `api.php` address of another Wikibase.
        client: A `WikidataClient`, in place of `contact` and `endpoint`.
        linker: `SearchLinker()`, `ELQLinker(url)` or another `EntityLinker`.
        timeout: The seconds that one question may wait for services, retries included.
        kind_properties: The properties that say what an entity is, in order of preference.
    """

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    name: str = "wikidata_knowledge"
    description: str = (
        "Finds the key entity of a question in Wikidata and says what kind of thing it is, "
        "such as a human, a film or a city. It does not answer the question."
    )
    args_schema: ArgsSchema | None = _Arguments
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"
    handle_tool_error: bool | str | Callable[[ToolException], Any] | None = True
    handle_validation_error: bool | str | Callable[[Any], str] | None = (
        'The Wikidata lookup takes one argument, "question", which must be text.'
    )

    client: WikidataClient
    linker: EntityLinker = Field(default_factory=SearchLinker)
    timeout: float = Field(default=DEFAULT_TIMEOUT, gt=0, le=3_600)
    kind_properties: tuple[str, ...] = ("P31", "P279")

    def __init__(
        self, *, contact: str | None = None, endpoint: str | None = None, **fields: Any
    ) -> None:
        # These two are no fields, because fields show in reprs, dumps and traces.
        if "client" not in fields:
            address = WIKIDATA_API if endpoint is None else endpoint
            fields["client"] = WikidataClient(address, contact=contact)
        elif contact is not None or endpoint is not None:
            raise InputError("With client=, give contact and endpoint to that WikidataClient.")
        super().__init__(**fields)

    def _run(self, question: str) -> tuple[str, dict[str, str | None]]:
        try:
            checked_question(question)
            with waiting_at_most(self.timeout):
                return self._describe(question.encode(errors="replace").decode())
        except Exception as error:
            # Someone else's linker may fail in any way, and quote anything in its message.
            cause = error if isinstance(error, PokeMQAError) else type(error).__name__
            raise ToolException(f"The Wikidata lookup failed: {cause}") from error

    def _describe(self, question: str) -> tuple[str, dict[str, str | None]]:
        link = self.linker.link(question, self.client)
        if not link or not (entity := self.client.entities([link.id]).get(link.id)):
            return _NOTHING_LINKED, {}
        kind = self._kind_of(entity)
        name = plain(link.mention)
        line = f"{name}, {_with_article(kind.label)}" if kind else name
        return f"Entity of Question: {line.removesuffix('.')}.", {
            "id": entity.id,
            "label": entity.label or name,
            "description": entity.description,
            "mention": link.mention,
            "kind": kind.label if kind else None,
            "kind_id": kind.id if kind else None,
        }

    def _kind_of(self, entity: Entity) -> Entity | None:
        """The named value with the lowest id: the oldest classes tend to be the plainest."""
        ids = [id_ for name in self.kind_properties for id_ in entity.values.get(name, ())]
        kinds = self.client.entities(ids, claims=False)
        return next((kind for kind in kinds.values() if kind.label), None)


def _with_article(noun: str) -> str:
    spelling = noun if noun[0].isascii() else fold(noun)
    return f"{'an' if _VOWEL_SOUND.match(spelling) else 'a'} {noun}"

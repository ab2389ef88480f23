"""OpenAI's completions API with the token counts that LangChain's class drops."""

from typing import Any

from langchain_core.outputs import LLMResult
from langchain_openai import OpenAI


class CountingOpenAI(OpenAI):
    """Keeps the counts beside the reply, where a cache keeps them too."""

    disable_streaming: bool = True
    """As on chat models: a streamed completion comes with no counts."""

    def create_llm_result(self, *args: Any, **kwargs: Any) -> LLMResult:
        result = super().create_llm_result(*args, **kwargs)
        if len(result.generations) == 1:
            reply = result.generations[0][0]
            usage = (result.llm_output or {}).get("token_usage", {})
            reply.generation_info = (reply.generation_info or {}) | {
                "input_tokens": usage.get("prompt_tokens", 0),
                "output_tokens": usage.get("completion_tokens", 0),
            }
        return result

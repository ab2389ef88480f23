"""Which edit, if any, answers a sub-question."""

from langchain_pokemqa.scope.detector import ScopeDetector
from langchain_pokemqa.scope.matching import Match, Matcher

__all__ = ["Match", "Matcher", "ScopeDetector"]

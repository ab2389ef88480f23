from langchain_tests.integration_tests import RetrieversIntegrationTests

from langchain_pokemqa import ScopeDetector
from tests.support.chains import CLUB, COACH, fact, store_of


class TestStandardRetriever(RetrieversIntegrationTests):
    @property
    def retriever_constructor(self):
        return ScopeDetector

    @property
    def retriever_constructor_params(self):
        others = [fact("Acme", "CEO", "Ada"), fact("Kiln 2", "fuel", "gas")]
        return {"store": store_of(CLUB, COACH, *others)}

    @property
    def retriever_query_example(self):
        return "Which club does Lionel Messi play for?"

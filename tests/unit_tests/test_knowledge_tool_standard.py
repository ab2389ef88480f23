from langchain_tests.unit_tests import ToolsUnitTests

from langchain_pokemqa.knowledge import WikidataKnowledgeTool


class TestStandardTool(ToolsUnitTests):
    @property
    def tool_constructor(self):
        return WikidataKnowledgeTool

    @property
    def tool_invoke_params_example(self):
        return {"question": "Where was Messi born?"}

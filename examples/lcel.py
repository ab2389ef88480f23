"""Use the chain as one step of a pipeline."""

from langchain_core.prompts import PromptTemplate

from langchain_pokemqa import Edit, EditStore, PokeMQA

store = EditStore()
store.add(
    [
        Edit(subject="billing service", relation="owned by", object="Payments"),
        Edit(subject="Payments", relation="manager", object="Ana Ruiz"),
    ]
)

question = "Who is the manager of the team that owns the billing service?"

greeting = PromptTemplate.from_template("Dear {answer},")
pipeline = PokeMQA(store=store) | greeting
print(pipeline.invoke(question).to_string())

"""Serve several tenants from one chain."""

from langchain_pokemqa import Edit, EditStore, PokeMQA

store = EditStore()
store.with_namespace("alder").add(Edit(subject="Payments", relation="manager", object="Ana Ruiz"))
store.with_namespace("birch").add(Edit(subject="Payments", relation="manager", object="Bo Wu"))

chain = PokeMQA(store=store)
for tenant in ("alder", "birch"):
    config = {"configurable": {"namespace": tenant}}
    print(tenant, chain.invoke("Who is the manager of Payments?", config)["answer"])

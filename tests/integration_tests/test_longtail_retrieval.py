import gzip
import json
import subprocess
import sys

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_tests.integration_tests import RetrieversIntegrationTests

from langchain_pokemqa import EditStore, PokeMQA
from langchain_pokemqa.errors import InputError, ProviderError
from langchain_pokemqa.longtail import (
    DPREncoder,
    GraphRetriever,
    KnowledgeGraph,
    PassageIndex,
    PassageRetriever,
    Question,
    ranking,
    read_passages,
)
from langchain_pokemqa.longtail.passages import passage
from tests.support.graphs import sample_table, scripted_model

PASSAGES = [
    passage(
        "Ines Roe is a sculptor. She was born in Orla and studied under Olaf Dahl.", "Ines Roe"
    ),
    passage("Ines Roe (born in Vesk) is a swimmer born to swim.", "Ines Roe (swimmer)"),
    passage("Ines Roe was born early, said her mother.", "Roe family"),
    passage("Tom Oake was born in Leeds, the city of his birth.", "Tom Oake"),
    passage("The depot closes at noon on Fridays.", ""),
]
QUESTION = "In which city was Ines Roe born?"


@pytest.fixture(scope="module")
def index():
    index = PassageIndex()
    index.add(PASSAGES)
    return index


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    triples = ["roe born orla", "orla honours roe", "dahl taught roe", "dahl lives orla"]
    labels = {"roe": ["Ines Roe", "La Roe"], "orla": "Orla", "dahl": "Olaf Dahl", "born": "born"}
    sample_table(folder, triples, labels)
    return KnowledgeGraph(folder / "out")


class TestStandardRetriever(RetrieversIntegrationTests):
    retriever_constructor = PassageRetriever
    retriever_query_example = QUESTION

    @property
    def retriever_constructor_params(self):
        index = PassageIndex()
        index.add(PASSAGES)
        return {"index": index}


@pytest.mark.parametrize(
    ("question", "start"),
    [
        ("Where was Tom Oake born?", "Tom Oake"),
        ("where was tom oake born", "Tom Oake"),
        ("When does the depot close?", "The depot"),
        ("In which city was Tom Roe born?", None),
        ("In which city was Olaf Stein born?", None),
        ("Who coaches Leeds?", None),
        ("what is the boiling point of tin?", None),
    ],
)
def test_only_a_passage_that_bears_on_the_question_is_returned(index, question, start):
    found = PassageRetriever(index=index).invoke(question)
    assert [one.page_content[: len(start or "")] for one in found] == ([start] if start else [])
    assert PassageRetriever(index=index, withhold=False).invoke(question)


@pytest.mark.parametrize(("mentions", "returned"), [(0, 1), (5, 0)])
def test_a_weak_passage_is_returned_only_for_a_rare_subject(mentions, returned):
    index = PassageIndex()
    index.add([passage("Mira Chen works at Birch.", "Mira Chen")])
    index.add(passage(f"Talk {number} thanked Mira Chen.") for number in range(mentions))
    found = PassageRetriever(index=index).invoke("What is the employer of Mira Chen?")
    assert len(found) == returned


def test_a_chain_cites_the_passage(index):
    llm, _ = scripted_model(lambda request: "Leeds" if "Leeds" in request else "unknown")
    chain = PokeMQA(llm=llm, store=EditStore(), retriever=PassageRetriever(index=index))
    (hop,) = chain.invoke({"question": "Where was Tom Oake born?"})["hops"]
    assert (hop["answer"], hop["source"]) == ("Leeds", "retriever")
    assert hop["document"]["title"] == "Tom Oake"


def test_an_excerpt_keeps_the_sentence_that_matters():
    index = PassageIndex()
    text = "Ada Lind is a poet. " + "Critics admire the early work. " * 40 + "She married Bo Ek."
    index.add([passage(text, "Ada Lind")])
    (found,) = PassageRetriever(index=index, max_words=10).invoke("Who is Ada Lind married to?")
    assert found.page_content == "Ada Lind is a poet. She married Bo Ek."


def test_neighbours_tell_namesakes_apart(index, graph):
    assert (
        ranking.dense_ranking(Question(question=QUESTION, answers=["-"]), index)[0].id
        != PASSAGES[0].id
    )
    (found,) = GraphRetriever(index=index, graph=graph).invoke(QUESTION)
    assert found.id == PASSAGES[0].id


def test_an_alias_finds_the_subjects_passage(index, graph):
    (found,) = GraphRetriever(index=index, graph=graph).invoke("Where was La Roe born?")
    assert found.metadata["title"].startswith("Ines Roe")


@pytest.mark.parametrize("hidden", ["orla", "ORLA"])
def test_hidden_edges_go_in_both_directions(graph, hidden):
    assert graph.neighbourhood("roe").neighbours == ["Orla", "Olaf Dahl"]
    assert graph.neighbourhood("roe", [hidden]).neighbours == ["Olaf Dahl"]


def test_blind_ranking_equals_ranking_on_a_graph_without_the_answer(index, graph, tmp_path):
    sample_table(tmp_path, ["dahl taught roe"], {"roe": "Ines Roe", "dahl": "Olaf Dahl"})
    without = GraphRetriever(index=index, graph=KnowledgeGraph(tmp_path / "out")).rank(QUESTION)
    blind = ranking.blind_ranking(Question(question=QUESTION, answers=["Orla"]), index, graph)
    assert [one.metadata["score"] for one in blind] == [one.metadata["score"] for one in without]


def test_the_oracles_path_avoids_the_direct_edge(graph):
    assert graph.path("roe", "orla") == ["Ines Roe", "Olaf Dahl", "Orla"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", json.dumps([{"title": "T", "text": 'a "b"\tc'}])),
        ("p.json", json.dumps([{"paragraphs": [{"title": "T", "text": 'a "b"\tc'}]}])),
        ("p.jsonl", "\ufeff" + json.dumps({"title": "T", "text": 'a "b"\tc'}) + "\r\n\r\n"),
        ("p.tsv.gz", 'id\ttext\ttitle\n1\t"a ""b""\tc"\tT\n'),
    ],
)
def test_passage_formats(tmp_path, name, content):
    pack = gzip.compress if name.endswith(".gz") else bytes
    (tmp_path / name).write_bytes(pack(content.encode()))
    assert list(read_passages(tmp_path / name)) == [passage('a "b"\tc', "T")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.jsonl", '{"text": "a"}\n{"te', "line 2: not valid JSON"),
        ("p.json", '[{"text": "a"}, {"body": "b"}]', "record 2: expected a passage"),
        ("p.tsv", "id\ttext\ttitle\n1\ta\n", "line 2: 2 fields"),
        ("p.pdf", "", "must end in"),
    ],
)
def test_bad_passages_are_reported_with_their_place(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        list(read_passages(tmp_path / name))


def test_an_index_embeds_once_and_sees_another_processs_passages(tmp_path):
    index = PassageIndex(tmp_path, DeterministicFakeEmbedding(size=8))
    assert (index.add(PASSAGES * 2), index.add(PASSAGES)) == (5, 0)
    assert len(index.search("anything", 10)) == 5
    script = f"""
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_pokemqa.longtail import PassageIndex
PassageIndex({str(tmp_path)!r}, DeterministicFakeEmbedding(size=8)).add([Document("new")])
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert "new" in [one.page_content for one in index.search("anything", 10)]
    assert len(PassageIndex(tmp_path)) == len(PassageIndex()) == 0


def test_a_documents_metadata_comes_back():
    index = PassageIndex(encoder=DeterministicFakeEmbedding(size=8))
    index.add([Document("a", metadata={"source": "a.pdf", "pages": {"first": 3}})])
    assert index.search("a", 1)[0].metadata["pages"] == {"first": 3}


def test_dpr_uses_each_encoder_and_the_dot_product(tmp_path):
    import torch
    from transformers import BertTokenizer, DPRConfig, DPRContextEncoder, DPRQuestionEncoder

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ines", "roe", "born", "orla"]
    tokenizer = BertTokenizer(vocab={word: number for number, word in enumerate(words)})
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = DPRConfig(vocab_size=len(words), intermediate_size=8, initializer_range=1.0, **sizes)
    torch.manual_seed(0)
    networks = {"q": DPRQuestionEncoder(config).eval(), "p": DPRContextEncoder(config).eval()}
    for name, network in networks.items():
        network.save_pretrained(tmp_path / name)
        tokenizer.save_pretrained(tmp_path / name)

    index = PassageIndex(encoder=DPREncoder(str(tmp_path / "q"), str(tmp_path / "p")))
    index.add([passage("born orla", "ines roe")])
    asked = networks["q"](**tokenizer("roe born", return_tensors="pt"))[0]
    stored = networks["p"](**tokenizer("ines roe", "born orla", return_tensors="pt"))[0]
    score = index.search("roe born", 1)[0].metadata["score"]
    assert score == pytest.approx((asked @ stored.T).item(), abs=1e-4)
    with pytest.raises(ProviderError, match="swapped"):
        DPREncoder(str(tmp_path / "p"), str(tmp_path / "q")).embed_query("roe")

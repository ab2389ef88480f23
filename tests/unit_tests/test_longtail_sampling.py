import bz2
import gzip
import random
import sys
from collections import Counter

import pytest

from langchain_pokemqa.errors import InputError, PokeMQAError
from langchain_pokemqa.longtail import sample, shards
from langchain_pokemqa.longtail.kinds import kind_to_name
from tests.support.graphs import BANDS, dump_text, entity, facts, sample_table, statement

HUB = ["hub born h1", "hub likes h2", "hub P31 h3"]
DUMP = [
    entity("P1", "birthplace"),
    entity("P2", "club"),
    entity("Q1", "Ines Roe", "mul", ["I. Roe"],
           P1=[statement("Q5"), statement("Q6", "deprecated")]),
    entity("Q2", "Olaf Dahl", P1=[statement("Q5"), statement("Q6", "preferred", 2999)],
           P2=[statement("Q7", until=1999)], P3=[statement("photo.jpg")]),
    entity("Q5", "Orla", aliases=["Orla Town"], P31=[statement("Q8")]),
    entity("Q6", "Vesk"),
    entity("Q7", "Lomm United"),
    entity("Q8", "port city"),
]  # fmt: skip


def random_triples(seed):
    draw = random.Random(seed)
    return [
        f"s{subject} p{draw.randrange(5)} s{draw.randrange(300)}"
        for subject in range(300)
        for _ in range(draw.choice([1, 2, 3, 9]))
    ]


@pytest.mark.parametrize("seed", range(3))
def test_bands_are_balanced_and_every_triple_is_accounted_for(tmp_path, seed):
    triples = random_triples(seed)
    report = sample_table(tmp_path, triples + triples[:50], {}, seed=seed)
    degrees = Counter(triple.split()[0] for triple in set(triples))
    fine, coarse = facts(tmp_path), facts(tmp_path, "coarse")
    assert len(fine) > 100
    assert Counter(f.property_id for f in fine) == Counter(f.property_id for f in coarse)
    assert all(fact.degree == degrees[fact.subject_id] for fact in fine + coarse)
    assert max(fact.degree for fact in fine) == 2 < min(fact.degree for fact in coarse)
    for band, total in report.triples.items():
        assert total - sum(row[band] for row in report.removed.values()) == len(fine)


def test_the_seed_decides_the_sample(tmp_path):
    def sampled(seed):
        sample_table(tmp_path, random_triples(0), {}, seed=seed, entities=40)
        return facts(tmp_path)

    assert sampled(1) == sampled(1) != sampled(2)


@pytest.mark.parametrize(
    ("triple", "labels", "reason"),
    [
        ("a born b", {"a": "Orla", "h1": "ÓRLA"}, "ambiguous name"),
        ("a born b", {"a": "Ines of Orla", "b": "Orla"}, "answer given away"),
        ("a born b", {"a": "Orla", "b": "Orla District"}, "answer given away"),
        ("a born b", {"a": "Category:Towns"}, "Wikimedia page"),
        ("a born b", {"b": ""}, "missing label"),
        ("a P31 b", {}, "excluded property"),
        ("a owns b", {}, "balancing"),
    ],
)
def test_filters(tmp_path, triple, labels, reason):
    report = sample_table(tmp_path, [*HUB, triple], labels)
    assert [name for name, row in report.removed.items() if row["fine"]] == [reason]
    assert facts(tmp_path) == []


def test_a_missing_label_is_reported_with_its_line(tmp_path):
    report = sample_table(tmp_path, [*HUB, "a born b"], {"b": ""})
    assert "graph.tsv, line 4: b has no label" in report.warnings[0]


def test_statistics_find_unsuitable_properties_and_can_be_overridden(tmp_path):
    triples = [f"s{n} sex male" for n in range(25)] + [f"hub cites c{n}" for n in range(25)]
    triples += [*HUB, "hub sex male", "a P31 b", "a born c"]
    assert set(sample_table(tmp_path, triples, {}).unsuitable_properties.values()) == {
        "one answer nearly always fits",
        "too many answers fit",
    }
    assert {fact.property_id for fact in facts(tmp_path)} == {"born"}
    sample_table(tmp_path, triples, {}, keep_properties=["sex", "P31"], exclude_properties=["born"])
    assert {fact.property_id for fact in facts(tmp_path)} == {"sex", "P31"}


def test_every_object_and_alias_is_an_answer(tmp_path):
    sample_table(tmp_path, [*HUB, "a likes b", "a likes c"], {"b": ["Tea", "Chai"], "c": "Rum"})
    (fact,) = facts(tmp_path)
    assert set(fact.object_names) == {"Tea", "Chai", "Rum"}


def test_label_tables_may_come_from_windows_or_rdf(tmp_path):
    table = tmp_path / "more.tsv"
    table.write_text(
        '\ufeffa\tZo\\u00EB \\"Z\\"\r\n  \r\nb \t"Orla\r\n', encoding="utf-8", newline=""
    )
    sample_table(tmp_path, [*HUB, "a born b"], {"a": "", "b": ""})
    files = [tmp_path / "labels.json", table]
    sample(tmp_path / "graph.tsv", tmp_path / "out", labels=files, **BANDS)
    assert [(f.subject_label, f.object_label) for f in facts(tmp_path)] == [('Zoë "Z"', '"Orla')]


@pytest.mark.parametrize(
    ("suffix", "pack"), [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress)]
)
def test_dump(tmp_path, suffix, pack):
    path = tmp_path / f"dump.json{suffix}"
    path.write_bytes(pack(dump_text(DUMP).encode()))
    report = sample(path, tmp_path / "out", **BANDS)
    (fine,), (coarse,) = facts(tmp_path), facts(tmp_path, "coarse")
    assert (fine.subject_label, fine.subject_aliases, fine.degree) == ("Ines Roe", ["I. Roe"], 1)
    assert (fine.object_names, fine.object_kind) == (["Orla", "Orla Town"], "city")
    assert (coarse.object_names, coarse.degree) == (["Vesk"], 3)
    assert report.removed["ended"]["coarse"] == report.removed["not an item"]["coarse"] == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.json", dump_text(DUMP)[:-3].encode(), "line 9: the dump is truncated"),
        ("d.json", dump_text(DUMP)[:-20].encode(), "line 9: not a whole Wikidata entity"),
        ("d.json.gz", gzip.compress(dump_text(DUMP).encode())[:-6], "line 11: .* truncated"),
        ("d.json.bz2", b"not bzip2", "line 1: .* damaged"),
        ("d.json", b"[\n]\n", "holds no triples"),
        ("g.tsv", b"a\tb\tc\n\na,b,c\n", "line 3: expected subject, property and object"),
        ("g.tsv", b"a\tb\tc\n\xff\tb\tc\n", "line 2: not UTF-8"),
        ("g.tsv", b"", "holds no triples"),
    ],
    ids=range(8),
)
def test_damage_is_reported_with_its_place(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        sample(tmp_path / name, tmp_path / "out", **BANDS)


def test_finished_shards_survive_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_DUMP_CHUNKS_PER_SHARD", 1)
    filler = [entity(f"Q{n}", f"{n} " + "x" * 300_000) for n in range(100, 108)]
    path, whole = tmp_path / "dump.json", dump_text(filler + DUMP)
    path.write_text(whole[:-20])
    with pytest.raises(InputError, match="line 17"):
        sample(path, tmp_path / "out", **BANDS)
    finished = {one: one.stat().st_mtime_ns for one in (tmp_path / "out").glob("graph/*.parquet")}
    path.write_text(whole)
    sample(path, tmp_path / "out", **BANDS)
    assert finished
    assert finished == {one: one.stat().st_mtime_ns for one in finished}
    assert len(facts(tmp_path)) == 1


def test_bad_lines_are_skipped_only_on_request(tmp_path):
    path = tmp_path / "dump.json"
    path.write_text(dump_text(DUMP).replace("[\n", "[\n{oops},\n"))
    for _ in range(2):
        assert "line 2" in sample(path, tmp_path / "out", skip_bad_lines=True, **BANDS).warnings[0]
        assert len(facts(tmp_path)) == 1
    with pytest.raises(InputError, match="line 2"):
        sample(path, tmp_path / "out", **BANDS)


def test_a_folder_name_is_not_a_pattern(tmp_path):
    folder = tmp_path / "it's [a] *"
    folder.mkdir()
    assert sample_table(folder, [*HUB, "a born b"], {}).kept == {"fine": 1, "coarse": 1}


def test_bands_must_not_overlap(tmp_path):
    with pytest.raises(InputError, match="overlapping"):
        sample_table(tmp_path, HUB, {}, fine=(1, 5))


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(PokeMQAError, match=r"duckdb.*langchain-pokemqa\[longtail\]"):
        sample_table(tmp_path, HUB, {})


@pytest.mark.parametrize(
    ("relation", "description", "kind"),
    [
        ("birthplace", "capital and largest city of Peru", "city"),
        ("birthplace", "sovereign state in Asia", "country"),
        ("birthplace", "commune in Loire, France", "municipality"),
        ("author", "writer from the city of Bath", ""),
        ("country of origin", "island country", ""),
    ],
)
def test_granularity(relation, description, kind):
    assert kind_to_name(relation, [description]) == kind


def test_balancing_can_be_turned_off(tmp_path):
    assert "--no-balance" in sample_table(tmp_path, HUB, {}).warnings[0]
    assert sample_table(tmp_path, HUB, {}, balance=False).kept == {"fine": 0, "coarse": 2}

"""Invented cases in MQuAKE's format."""

import json

_RELATIONS = [
    ("Who is the coach of {}?", "The coach of {} is"),
    ("Who is the landlord of {}?", "The landlord of {} is"),
    ("Who is the dentist of {}?", "The dentist of {} is"),
    ("Who is the lawyer of {}?", "The lawyer of {} is"),
]


def case(case_id, names, edited=None, questions=None):
    """A chain through the names, with edits on the hops numbered in `edited`, or on all."""
    links = list(zip(_RELATIONS, names, names[1:], strict=False))
    return {
        "case_id": case_id,
        "requested_rewrite": [
            {"prompt": prompt, "subject": subject, "target_new": {"str": value}}
            for index, ((_, prompt), subject, value) in enumerate(links)
            if edited is None or index in edited
        ],
        "questions": questions or [f"Who is the landlord of the coach of {names[0]}?"],
        "new_answer": names[-1],
        "new_answer_alias": [f"Dr {names[-1]}"],
        "new_single_hops": [
            {"question": question.format(subject), "answer": value, "answer_alias": [f"Dr {value}"]}
            for (question, _), subject, value in links
        ],
    }


def write_cases(path, cases):
    path.write_text(json.dumps(cases))
    return path

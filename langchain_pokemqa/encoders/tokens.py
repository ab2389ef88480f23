"""Placeholders in the small models' input. Users' text is lower-cased, so it never holds one."""

SUBJECT = "[MASK]"
ANSWER = "[UNK]"

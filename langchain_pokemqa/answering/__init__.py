"""A hop's answer, from an edit, a passage or the model; and the model's other small tasks."""

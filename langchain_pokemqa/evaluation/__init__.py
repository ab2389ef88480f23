"""Measuring answers against benchmarks."""

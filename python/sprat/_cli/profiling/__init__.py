"""Measures where the time of a run goes, and shows it."""

"""Choosing rows for a person to check, and reading the answers. Nothing here imports torch."""

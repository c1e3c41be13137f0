"""Stages put together: read, adapt, train, score, report. Input is checked before torch is imported."""

"""The few-shot paper, redone on open data."""

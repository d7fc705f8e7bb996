"""The image-matching paper, redone on open data."""

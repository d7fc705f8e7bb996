"""Scoring and summarising canopy rasters."""

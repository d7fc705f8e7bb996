"""Fitting a network to imagery and canopy rasters."""

"""Starts the engine process and talks to it. Runs inside QGIS, on the standard library alone."""

"""Recolouring imagery to look like other imagery."""

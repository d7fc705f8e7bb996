"""RIME, on its paper's synthetic data and on real imagery."""

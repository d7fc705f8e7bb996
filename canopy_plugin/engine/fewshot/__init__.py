"""A value for every plot, from a few that are labelled."""

"""Other ways to do Canopy's jobs, to time it against."""

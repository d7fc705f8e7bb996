"""Speed, memory and seams, measured on real imagery."""

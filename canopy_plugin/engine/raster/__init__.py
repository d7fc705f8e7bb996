"""Reading, resampling and writing rasters, window by window."""

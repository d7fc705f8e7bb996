"""From point clouds and height rasters to canopy rasters, labels, trees and plots."""

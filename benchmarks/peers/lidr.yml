# The lidR peer of benchmarks/lidar.py, kept apart from the project's environment.
name: lidr
channels:
  - conda-forge
dependencies:
  - r-lidr=4.2

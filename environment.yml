# The development environment: QGIS, the engine's libraries and the tools. scripts/run creates it.
name: canopy
channels:
  - conda-forge
dependencies:
  - python=3.12
  - qgis=3.44
  - libopenblas  # without it, qgis_process does not start beside torch's MKL
  - sqlite>=3.50  # the solver may otherwise take one from 2020, whose library overwrites GDAL's
  - pytorch-cpu=2.10
  - affine=3
  - huggingface_hub
  - jinja2
  - laspy=2.7
  - lazrs-python
  - matplotlib-base
  - platformdirs
  - pydantic=2
  - pyogrio
  - pyproj=3.7
  - rasterio=1.5
  - safetensors
  - scikit-image
  - scipy
  - shapely=2
  - timm=1
  - zstandard
  # Tests, checks and benchmarks
  - bandit=1
  - distributed
  - hypothesis
  - mypy=1.20
  - onnx
  - onnxruntime=1.24
  - psutil
  - pytest=9
  - ruff=0.16
  - pip
  - pip:
      - albumentations==2.0.8  # its last MIT release
      - exactextract==0.3.*
      - opencv-python-headless==5.1.*
      - pytest-qgis==5.0.*

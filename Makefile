RUN := scripts/run
FAST := canopy_plugin/engine/models/bundled/fast.safetensors
export IMAGE

.PHONY: demo test check bench model model-scores

demo:  ## Map a synthetic neighbourhood, or IMAGE=photo.tif
	@$(RUN) python -m scripts.demo "$$IMAGE"

test:
	$(RUN) pytest

check:  ## Style, types and the direction of imports
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy -m canopy -p canopy.canopy_plugin -p canopy.processing_provider
	$(RUN) mypy --explicit-package-bases --cache-dir .mypy_cache/tools scripts benchmarks
	$(RUN) python -m scripts.check_imports

# The targets below need the data folder: see docs/development.md.

bench:  ## Speed beside a peer, memory and seams
	$(RUN) python -m benchmarks.predict
	$(RUN) python -m benchmarks.seams

model:  ## Rebuild the bundled model
	$(RUN) python -m scripts.model.recipe $(FAST)

model-scores:  ## The model card's figures
	$(RUN) python -m scripts.model.scores

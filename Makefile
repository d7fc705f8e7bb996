RUN := scripts/run
FAST := canopy_plugin/engine/models/bundled/fast.safetensors
# The model card scores a twin of the bundled model on the places that it leaves out.
TWIN := build/model/twin.safetensors
LEFT_OUT_FRANCE := france/D006,france/D012,france/D071
LEFT_OUT_CITIES := california/claremont_2020,california/eureka_2020,california/palm_springs_2020
LEFT_OUT := $(LEFT_OUT_FRANCE) lidar/teakettle $(LEFT_OUT_CITIES)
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
	$(RUN) python -m benchmarks.lidar
	$(RUN) python -m benchmarks.lidar_accuracy

model:  ## Rebuild the bundled model
	$(RUN) python -m scripts.model.recipe $(FAST)

model-scores: $(TWIN)  ## The model card's figures
	$(RUN) python -m scripts.model.scores $(FAST) chicago/val
	$(RUN) python -m scripts.model.scores $(TWIN) chicago/val $(LEFT_OUT)

$(TWIN):
	$(RUN) python -m scripts.model.recipe $@ --leave-out $(LEFT_OUT)

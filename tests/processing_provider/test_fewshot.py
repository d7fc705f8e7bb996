import numpy as np
import processing
from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer

from tests.rasters import read_features


def test_suggest_label_estimate_and_train(town_files, tmp_path, qgis_new_project):
    image, canopy = map(str, town_files)

    def run(name, output, **parameters):
        return processing.run(f"canopy:{name}", parameters | {"OUTPUT": str(tmp_path / output)})

    suggested = run("suggestsupport", "suggested.gpkg", INPUT=image, PLOT_SIZE=20)["OUTPUT"]
    support = run("labelplots", "support.gpkg", INPUT=canopy, PLOTS=suggested)["OUTPUT"]
    cells = run("labelplots", "cells.gpkg", INPUT=canopy, PLOT_SIZE=20)["OUTPUT"]
    results = run(
        "fewshot", "estimates.gpkg", INPUT=image, SUPPORT=support, FIELD="cover", PLOTS=cells, REPORT="TEMPORARY_OUTPUT"
    )
    found = read_features(results["OUTPUT"])
    assert np.nanmean(abs(found["predicted"] - found["cover"])) < results["ERROR"] * 1.5 < 15
    assert np.isfinite(found["observed"]).sum() == 25

    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(support))
    layer.selectByIds([1, 2, 3])
    selected = QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)
    model = run("trainfewshot", "m.safetensors", IMAGES=[image], PLOTS=cells, FIELD="cover", STEPS=50, METHOD="gol")[
        "OUTPUT"
    ]
    results = run("fewshot", "few.gpkg", INPUT=image, SUPPORT=selected, FIELD="cover", PLOT_SIZE=20, MODEL_FILE=model)
    assert np.isfinite(read_features(results["OUTPUT"])["observed"]).sum() == 3

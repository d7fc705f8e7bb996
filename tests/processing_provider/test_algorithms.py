import threading
from pathlib import Path

import numpy as np
import processing
import pytest
import rasterio
from processing.gui.Postprocessing import handleAlgorithmResults
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QEventLoop, Qt, QTimer

import canopy
from tests.rasters import read, write


def algorithm(name):
    return QgsApplication.processingRegistry().createAlgorithmById(f"canopy:{name}")


def run_as_task(name, parameters, feedback, context=None):
    context, loop, outcome = context or QgsProcessingContext(), QEventLoop(), []
    task = QgsProcessingAlgRunnerTask(algorithm(name), parameters, context, feedback)
    task.executed.connect(lambda ok, results: (outcome.extend((ok, results)), loop.quit()))
    QgsApplication.taskManager().addTask(task)
    loop.exec()
    return outcome


def test_every_algorithm_has_help(plugin):
    algorithms = plugin.providers[0].algorithms()
    assert {"predict", "train", "evaluate"} <= {each.name() for each in algorithms}
    assert all(each.shortHelpString() and each.group() and not each.icon().isNull() for each in algorithms)


def test_versions_agree(plugin):
    assert (
        f"\nversion={plugin.providers[0].versionInfo()}\n"
        in Path(canopy.__file__).with_name("metadata.txt").read_text()
    )


def test_results_load_styled(town_files, qgis_new_project, monkeypatch):
    monkeypatch.setattr("processing.gui.Postprocessing.iface", None)  # pytest-qgis's has no layer tree
    context, feedback = QgsProcessingContext(), QgsProcessingFeedback()
    context.setProject(QgsProject.instance())
    loaded = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", QgsProject.instance())
    outputs = dict.fromkeys(("COVER", "HEIGHT", "PROBABILITY"), loaded)
    run_as_task("predict", {"INPUT": str(town_files[0]), **outputs}, feedback, context)
    handleAlgorithmResults(algorithm("predict"), context, feedback)
    renderers = {layer.name(): layer.renderer() for layer in QgsProject.instance().mapLayers().values()}
    assert [entry.label for entry in renderers["Canopy cover"].classes()] == ["No canopy", "Canopy"]
    assert renderers["Canopy height"].legendSymbologyItems()[-1][0] == "Over 30 m"
    assert renderers["Canopy probability"].type() == "singlebandpseudocolor"


def test_only_the_outputs_asked_for_are_written(town_files, tmp_path):
    results = processing.run("canopy:predict", {"INPUT": str(town_files[0]), "HEIGHT": str(tmp_path / "h.tif")})
    assert set(results) == {"HEIGHT", "CANOPY_PERCENT"}


def test_the_layers_crs_wins(town, tmp_path):
    layer = QgsRasterLayer(write(tmp_path / "a.tif", town.rgb, town.transform, crs=None).path, "Old scan")
    parameters = {"INPUT": layer, "COVER": str(tmp_path / "c.tif")}
    with pytest.raises(QgsProcessingException, match="“Old scan” has no coordinate reference system"):
        processing.run("canopy:predict", parameters)
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32617"))
    for extra, expected in (({}, 32617), ({"CRS": "EPSG:32618"}, 32618)):
        with rasterio.open(processing.run("canopy:predict", parameters | extra)["COVER"]) as file:
            assert file.crs.to_epsg() == expected


@pytest.mark.parametrize(
    ("area", "shape"),
    [
        ("447010,447110,4636900,4636950 [EPSG:32616]", (50, 100)),
        ("447010,447110,4636900,4636950", (50, 100)),
        ("-87.6380,-87.6370,41.8810,41.8820 [EPSG:4326]", (112, 84)),
    ],
)
def test_area(town_files, area, shape):
    results = processing.run("canopy:predict", {"INPUT": str(town_files[0]), "AREA": area, "COVER": "TEMPORARY_OUTPUT"})
    assert read(results["COVER"]).shape == pytest.approx(shape, abs=1)


@pytest.mark.parametrize("bands", [[3, 2, 1], "3,2,1", "3;2;1", ["3", "2", "1"]])
def test_bands(town, town_files, tmp_path, bands):
    def cover(image, **extra):
        return read(processing.run("canopy:predict", {"INPUT": image, "COVER": "TEMPORARY_OUTPUT", **extra})["COVER"])

    reordered = write(tmp_path / "bgr.tif", town.rgb[::-1], town.transform).path
    np.testing.assert_array_equal(cover(reordered, BANDS=bands), cover(str(town_files[0])))


def test_bad_settings_give_a_message_not_a_traceback(town_files):
    with pytest.raises(QgsProcessingException, match=r"^The output .* is also an input"):
        processing.run("canopy:predict", {"INPUT": str(town_files[0]), "COVER": str(town_files[0])})


def test_train_predict_evaluate(town_files, tmp_path):
    image, truth = map(str, town_files)
    short = {"EPOCHS": 1, "STEPS_PER_EPOCH": 2, "BATCH_SIZE": 2, "REPORT": "TEMPORARY_OUTPUT"}
    trained = processing.run(
        "canopy:train", {"IMAGES": [image], "LABELS": [truth], "OUTPUT": "TEMPORARY_OUTPUT"} | short
    )
    assert "Learning curves" in Path(trained["REPORT"]).read_text()
    mapped = processing.run(
        "canopy:predict", {"INPUT": image, "MODEL_FILE": trained["OUTPUT"], "HEIGHT": "TEMPORARY_OUTPUT"}
    )
    scores = processing.run("canopy:evaluate", {"INPUT": mapped["HEIGHT"], "LABELS": truth})
    assert scores["IOU"] > 0.5
    assert 0 < scores["MAE"] < scores["CANOPY_MAE"]


def test_a_task_leaves_the_main_thread_free_and_can_be_cancelled(city_file, tmp_path):
    feedback, threads, ticks = QgsProcessingFeedback(), set(), []
    feedback.progressChanged.connect(lambda _: threads.add(threading.get_ident()), Qt.ConnectionType.DirectConnection)
    timer = QTimer(interval=10, timeout=lambda: feedback.cancel() if threads else ticks.append(1))
    timer.start()
    ok, _ = run_as_task("predict", {"INPUT": str(city_file), "HEIGHT": str(tmp_path / "h.tif")}, feedback)
    timer.stop()
    assert (ok, list(tmp_path.iterdir())) == (False, [])
    assert ticks
    assert threading.get_ident() not in threads

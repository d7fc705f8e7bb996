"""Every algorithm through every interface, beside its peer and its floor. Exits with an error on a miss."""

import os
import sys
import tempfile

from scripts.qgisprocess import qgis_process

from . import cases
from .cases import Case
from .clouds import tiles
from .desktop import Desktop, forget
from .floor import floor
from .measure import machine, seconds

SIDE = 5477  # 30 Mpx
MIN_SPEED_UP, MAX_OVER_FLOOR, SMALL_SECONDS = 2, 2, 1
LIDAR_SPEED_UP = 4  # whatever its floor


def interfaces(case: Case, small: Case, desktop: Desktop) -> tuple[float, float, float, float]:
    """Seconds through Python, the desktop and qgis_process, and the engine's gigabytes."""
    task, memory = desktop.as_task(case, small)
    api = desktop.through_the_api(case, small)
    forget(case)
    return api, task, seconds(qgis_process, f"canopy:{case.algorithm}", **case.parameters), memory


def measure(case: Case, small: Case, desktop: Desktop) -> bool:
    api, task, cold, memory = interfaces(case, small, desktop)
    least = floor(case.inputs.values(), case.outputs.values())
    theirs = case.peer() if case.peer else 0
    little = () if case.storage else interfaces(small, small, desktop)[:3]
    cells = [f"{each:.2f}" if each else "" for each in (api, task, cold, theirs, least)]
    cells += [f"{theirs / task:.1f}" if theirs else "", f"{task / least:.1f}", f"{memory:.2f}"]
    print(
        f"| `{case.algorithm}` | {case.storage} |", " | ".join([*cells, ", ".join(map("{:.2f}".format, little))]), "|"
    )
    most = (
        theirs / LIDAR_SPEED_UP if case.algorithm == "lidarchm" else max(theirs / MIN_SPEED_UP, least * MAX_OVER_FLOOR)
    )
    return task <= most and (not little or little[1] <= SMALL_SECONDS)


def main() -> None:
    wanted, desktop, missed = cases.chosen(__doc__), Desktop(), []
    print(machine())
    print("| Algorithm | Input | Python | Desktop | qgis_process | Peer | Floor | × peer | × floor | GB | Small |")
    with tempfile.TemporaryDirectory() as os.environ["CANOPY_CACHE"]:
        small = cases.small()
        for case in (*cases.on_mosaic(SIDE), cases.on_cloud(*tiles(1)), *cases.on_awkward_storage()):
            if wanted(case) and not measure(case, small[case.algorithm], desktop):
                missed.append(case.name)
    desktop.close()
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()

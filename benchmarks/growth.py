"""Every algorithm at one size and at ten times that. Exits with an error if time or memory outgrows the work."""

import os
import sys
import tempfile

from . import cases
from .clouds import tiles
from .desktop import Desktop
from .measure import machine

SIDES, TILES = (3162, 10_000), (1, 10)
MAX_TIME_GROWTH, MAX_GIGABYTES = 12, 1.5  # timings on a shared machine vary by a fifth
OWN_GIGABYTES = {"lidarchm": 1, "train": 3, "trainfewshot": 3}  # training keeps its examples, where all else streams


def main() -> None:
    wanted, desktop, missed = cases.chosen(__doc__), Desktop(), []
    print(f"{machine()}\n| Algorithm | Seconds | Ten times | Growth | GB | Ten times |")
    with tempfile.TemporaryDirectory() as os.environ["CANOPY_CACHE"]:
        small = cases.small()
        sizes = ([*cases.on_mosaic(side), cases.on_cloud(*tiles(n))] for side, n in zip(SIDES, TILES, strict=True))
        for pair in (pair for pair in zip(*sizes, strict=True) if wanted(pair[0])):
            name = pair[0].algorithm
            (once, memory), (tenfold, most) = (desktop.as_task(case, small[name]) for case in pair)
            print(f"| `{name}` | {once:.2f} | {tenfold:.2f} | {tenfold / once:.1f} | {memory:.2f} | {most:.2f} |")
            if tenfold > MAX_TIME_GROWTH * once or most > OWN_GIGABYTES.get(name, MAX_GIGABYTES):
                missed.append(name)
    desktop.close()
    if missed:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()

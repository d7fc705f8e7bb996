"""Create a conda environment from an environment.yml, on a machine that has no conda client."""

import asyncio
import subprocess
import sys
from pathlib import Path

import rattler
import yaml


async def create(definition: Path, prefix: Path) -> None:
    environment = yaml.safe_load(definition.read_text())
    from_conda = [entry for entry in environment["dependencies"] if isinstance(entry, str)]
    from_pip = [name for entry in environment["dependencies"] if isinstance(entry, dict) for name in entry["pip"]]
    records = await rattler.solve(environment["channels"], from_conda, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())
    if from_pip:
        subprocess.run([prefix / "bin" / "python", "-I", "-m", "pip", "install", "--quiet", *from_pip], check=True)


if __name__ == "__main__":
    asyncio.run(create(*map(Path, sys.argv[1:3])))

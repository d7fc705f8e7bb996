"""Running an algorithm as a script would."""

import subprocess
import sys


def qgis_process(algorithm: str, **parameters: object) -> str:
    """Gives what it printed, warnings included. A list repeats its parameter."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in parameters.items()}
    arguments = [f"{name}={value}" for name, values in lists.items() for value in values]
    done = subprocess.run(["qgis_process", "run", algorithm, "--", *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{algorithm} failed:\n{done.stderr}")
    return done.stdout + done.stderr

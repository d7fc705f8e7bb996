"""What made a result, recorded inside it."""

import json
from dataclasses import asdict, fields
from pathlib import Path

from .. import __version__
from .jobs import Area, Dataset, Job, Matching

TEXTS = ("credits", "field", "label_field")  # any other string may be a path


def provenance(job: Job, **facts: str) -> dict[str, str]:
    """Results get handed on, so files are named without their folders."""
    parameters = {
        field.name: _describe(field.name, getattr(job, field.name))
        for field in fields(job)
        if field.name != "cache_folder"
    }
    given = {name: value for name, value in parameters.items() if value not in (None, "", [])}
    return {"version": __version__, **facts, "parameters": json.dumps(given, ensure_ascii=False)}


def _describe(name: str, value: object) -> object:
    if isinstance(value, tuple):
        return [_describe(name, item) for item in value]
    if isinstance(value, Dataset):
        return value.label
    if isinstance(value, Matching):
        return asdict(value)
    if isinstance(value, Area):
        return [value.west, value.south, value.east, value.north]
    return Path(value).name if isinstance(value, str) and name not in TEXTS else value

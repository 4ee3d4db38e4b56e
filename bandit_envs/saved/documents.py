"""JSON documents that name their format and its version."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

_MAX_DEPTH = 30


def stamped(kind: str, version: int, data: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": kind, "version": version, **data}


def read_document(
    content: bytes | Mapping[str, Any], name: str, kind: str, version: int, needed: Iterable[str]
) -> Mapping[str, Any]:
    """Return the data in JSON bytes or a dict, or refuse it. ``name`` is for messages."""
    try:
        data = json.loads(content) if isinstance(content, bytes) else content
    except RecursionError:
        raise ValueError(f"{name} is not a {kind}: it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"{name} is not a {kind}: it is not JSON ({error})") from None
    if not isinstance(data, Mapping) or data.get("format") != kind:
        raise ValueError(f'{name} is not a {kind}: it lacks "format": "{kind}"')
    if _depth(data) > _MAX_DEPTH:
        raise ValueError(f"{name} is not a {kind}: it is nested too deeply")
    if data.get("version") != version:
        raise ValueError(
            f"{name} has format version {data.get('version')!r}, and this release reads {version}"
        )
    if missing := [key for key in needed if key not in data]:
        raise ValueError(f"{name} lacks {', '.join(missing)}")
    return data


def _depth(data: Mapping[str, Any]) -> int:
    """Count the levels of lists and dicts, as far as the limit."""
    level: list[Mapping[str, Any] | list[Any]] = [data]
    depth = 0
    while level and depth <= _MAX_DEPTH:
        level = [x for holder in level for x in _held(holder) if isinstance(x, list | dict)]
        depth += 1
    return depth


def _held(holder: Mapping[str, Any] | list[Any]) -> Iterable[object]:
    return holder.values() if isinstance(holder, Mapping) else holder

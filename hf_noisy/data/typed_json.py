"""JSON that gives dates, decimals and bytes back with their types."""

import json
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

# Each type with its ways to and from JSON. A datetime is also a date, so it comes first.
_TYPES: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
    Decimal: (str, Decimal),
    bytes: (bytes.hex, bytes.fromhex),
}
_READERS = {f"hf_noisy:{kind.__name__}": read for kind, (_, read) in _TYPES.items()}


def dumps(value: Any) -> str:
    return _ENCODER.encode(value)


def loads(text: str | bytes) -> Any:
    return json.loads(text, object_hook=_untagged)


def _tagged(value: Any) -> Any:
    for kind, (write, _) in _TYPES.items():
        if isinstance(value, kind):
            return {f"hf_noisy:{kind.__name__}": write(value)}
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _untagged(content: dict[str, Any]) -> Any:
    tag = next(iter(content), None)
    return _READERS[tag](content[tag]) if tag in _READERS else content


_ENCODER = json.JSONEncoder(default=_tagged, ensure_ascii=False, separators=(",", ":"))

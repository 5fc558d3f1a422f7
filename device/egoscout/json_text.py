"""Results as JSON."""

import dataclasses
import json
from datetime import date
from typing import Any


def as_json(value: Any) -> str:
    """Dataclasses become objects, and times ISO 8601. The text is ASCII, so even half a surrogate pair survives."""

    def plain(item: Any) -> Any:
        if isinstance(item, date):
            return item.isoformat()
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}

    return json.dumps(value, default=plain, allow_nan=False)

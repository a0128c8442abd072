"""What every object in a request shares: strict JSON, strict types, and null for "left out"."""

import json
from typing import Any

import pydantic
import pydantic_core

from tokmote.assistant.markers import ESCAPE
from tokmote.support.strict_json import unique_keys


def parse_json(text: str) -> Any:
    """Raise ValueError for text that is not JSON, or that the rest of the server cannot carry."""
    pydantic_core.from_json(text, allow_inf_nan=False)  # refuses deep nesting and lone surrogates
    data = json.loads(text, object_pairs_hook=unique_keys)
    if ESCAPE in json.dumps(data, ensure_ascii=False, allow_nan=False):
        raise ValueError(f"it has U+{ord(ESCAPE):04X}, which is not a character")
    return data


class Fields(pydantic.BaseModel):
    """A JSON object that may have no other keys, unless their values are null."""

    model_config = pydantic.ConfigDict(strict=True, extra="forbid", frozen=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError("it must be an object")
        return {key: value for key, value in data.items() if value is not None}

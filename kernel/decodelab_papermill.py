"""Registers a papermill translator for the decodelab kernel.

Papermill has no entry point group for translators, so this module is loaded through papermill.io.
"""

import json
import re
from typing import Any

from papermill.models import Parameter
from papermill.translators import Translator, papermill_translators

DECLARATION = re.compile(
    r"(?:(?:var|const)\s+)?(\w+(?:\s*,\s*\w+)*)(?:\s+[^=:]+?)?\s*:?=\s*(.*?)(?:\s+//\s*(.*))?"
)


class GoTranslator(Translator):
    """Emits one %param command for each parameter. The kernel converts the JSON to the declared type."""

    @classmethod
    def translate(cls, value: Any) -> str:
        return json.dumps(value, default=str)

    @classmethod
    def comment(cls, text: str) -> str:
        return f"// {text}".strip()

    @classmethod
    def assign(cls, name: str, value: str) -> str:
        return f"%param {name} {value}"

    @classmethod
    def inspect(cls, parameters_cell: Any) -> list[Parameter]:
        parameters = []
        for line in parameters_cell["source"].splitlines():
            if match := DECLARATION.fullmatch(line.strip()):
                for name in match[1].split(","):
                    parameters.append(Parameter(name.strip(), "None", match[2], match[3] or ""))
        return parameters


class register:
    """The handler that the entry point names. Importing the module is all that is needed."""


papermill_translators.register("decodelab", GoTranslator)

"""Reduce the five published files to their values and keys, and write them to data/.

Usage: python extract.py DIRECTORY, where DIRECTORY holds the files as published.
"""

import json
import sys
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"
LEADERBOARD = "llm-perf-leaderboard-1xA100.csv"
JSON_FILES = {
    "aner-metal-greedy-evidence.json": "metal-greedy-evidence.json",
    "optimum-gemma-2b-a10g.json": "optimum-gemma-2b-a10g.json",
    "optimum-report-pasted-from-web.txt": "optimum-report.json",
    "logit-selection-pasted-from-web.txt": "logit-selection.json",
}

# Text with spaces is prose, except under these keys, where it names equipment.
NAMES = {"cpu", "gpu", "system", "cxx_compiler"}
# These identify the publishers' own files and devices, and are no measurements.
BOOKKEEPING = ("sha256", "uuid", "raw_capture_directories")


def is_measurement(key: str, value: Any) -> bool:
    if any(word in key for word in BOOKKEEPING):
        return False
    texts = value if isinstance(value, list) else [value]
    return key in NAMES or not any(isinstance(text, str) and " " in text for text in texts)


def measurements(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: measurements(item) for key, item in value.items() if is_measurement(key, item)}
    if isinstance(value, list):
        return [measurements(item) for item in value]
    return value


def main() -> None:
    directory = Path(sys.argv[1])
    for source, target in JSON_FILES.items():
        lines = (directory / source).read_text(encoding="utf-8").splitlines()
        document = json.loads("".join(line.strip("| ") for line in lines))
        (DATA / target).write_text(json.dumps(measurements(document), separators=(",", ":")) + "\n")
    board = (directory / LEADERBOARD).read_text(encoding="utf-8")
    (DATA / LEADERBOARD).write_text(board[board.index("Experiment") :], encoding="utf-8")


if __name__ == "__main__":
    main()

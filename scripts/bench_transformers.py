"""Compare GPT-2's f32 decode at batch 1 with transformers' generate, on the same CPU cores.

Usage: bench_transformers.py DIRECTORY. The paired runs are saved as DIRECTORY/gpt2.jsonl.
"""

import shlex
import subprocess
import sys
from pathlib import Path

from report_tables import BINARY

PEER_FLAGS = (
    "--model {model} --device {device} --dtype {dtype} --batch {batch} --prompt-tokens {prompt_tokens} "
    "--new-tokens {new_tokens} --warmups {warmups} --calls {calls} --out {out}"
)


def main() -> None:
    run_file = Path(sys.argv[1]) / "gpt2.jsonl"
    run_file.parent.mkdir(parents=True, exist_ok=True)
    run_file.unlink(missing_ok=True)
    peer = shlex.join([sys.executable, str(Path(__file__).with_name("transformers_peer.py"))])
    flags = "--model openai-community/gpt2 --device cpu --dtype f32 --pairs 6".split()
    command = [
        BINARY,
        "bench",
        "paired",
        *flags,
        "--baseline",
        f"{peer} {PEER_FLAGS}",
        "--out",
        str(run_file),
    ]
    subprocess.run(command, check=True)
    subprocess.run([BINARY, "table", run_file], check=True)


if __name__ == "__main__":
    main()

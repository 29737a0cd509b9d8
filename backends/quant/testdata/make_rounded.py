"""Write rounded.json: a row, and its values after other libraries round it to each dtype.

Run it in this directory, with torch and llama.cpp's gguf package installed.
"""

import json
from pathlib import Path

import gguf
import torch


def main() -> None:
    torch.manual_seed(0)
    ties = torch.arange(-16, 16) / 2
    row = torch.cat(
        [torch.randn(64), 1e-5 * torch.randn(32), torch.zeros(32), ties, 127 * ties / 8, 1 + ties / 128]
    )
    rounded = {"f32": row.tolist(), "f16": row.half().tolist(), "bf16": row.bfloat16().tolist()}
    for name, kind in {"q8": gguf.GGMLQuantizationType.Q8_0, "q4": gguf.GGMLQuantizationType.Q4_0}.items():
        rounded[name] = gguf.dequantize(gguf.quantize(row.numpy(), kind), kind).tolist()
    Path("rounded.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    main()

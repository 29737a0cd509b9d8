"""Write pretrained.json: what transformers makes of real models, in f32, on fixed texts.

Run it in this directory, with torch and transformers installed.
"""

import json
from pathlib import Path
from typing import Any

import torch
import transformers

NEW_TOKENS = {"openai-community/gpt2": 64, "HuggingFaceTB/SmolLM2-135M-Instruct": 32}

PROMPTS = [
    "The fastest way to",
    "A",
    'func main() {\n\tfmt.Println("hello, ',
    "In 1969, 3 astronauts travelled 384,400 km; they'd trained for",
    "Übermorgen fährt der Zug nach München, et après ça",
    "東京は日本の首都です。",
    "I love pizza 🍕🎉 and   extra   spaces  \n\n",
    "First document.<|endoftext|>Second document begins",
    "Q: WHY DOESN'T IT WORK?!\nA:",
    " ".join(f"Step {i} reads the weights once and emits token {i * i}." for i in range(24)),
]


def expect(name: str) -> dict[str, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    rows = []
    for prompt in PROMPTS:
        inputs = tokenizer(prompt, return_tensors="pt")
        prompt_ids = inputs.input_ids[0].tolist()
        output = model.generate(**inputs, max_new_tokens=NEW_TOKENS[name], do_sample=False)
        ids = output[0, len(prompt_ids) :].tolist()
        text = tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        rows.append({"prompt": prompt, "prompt_ids": prompt_ids, "ids": ids, "text": text})
    story = tokenizer(Path("lighthouse.txt").read_text(), return_tensors="pt").input_ids
    return {
        "budget": NEW_TOKENS[name],
        "rows": rows,
        "perplexity": model(story, labels=story).loss.exp().item(),
    }


def main() -> None:
    Path("pretrained.json").write_text(json.dumps({name: expect(name) for name in NEW_TOKENS}) + "\n")


if __name__ == "__main__":
    main()

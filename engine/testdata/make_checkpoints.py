"""Write checkpoints/: a small model of each architecture, and what transformers makes of it.

Run it in this directory, with torch and transformers installed.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
import transformers

VOCAB, PROMPT_TOKENS, NEW_TOKENS = 37, 21, 12
SHAPE = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "max_position_embeddings": 40}
MLP = {"intermediate_size": 20}
GROUPED = MLP | {"num_attention_heads": 4, "num_key_value_heads": 2}
LLAMA3 = {
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}

# By name: the stored dtype, and the settings. They are spelt as old releases wrote them.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "gpt2": ("float32", {"n_inner": 20}),
    "llama": ("float32", GROUPED | {"attention_bias": True, "mlp_bias": True, "rope_theta": 500.0}),
    "llama-3": (
        "bfloat16",
        GROUPED
        | {"head_dim": 16, "tie_word_embeddings": True, "rope_scaling": LLAMA3 | {"rope_type": "llama3"}},
    ),
    "llama-linear": ("float16", MLP | {"rope_scaling": {"type": "linear", "factor": 2.0}}),
    "mistral": ("bfloat16", GROUPED | {"sliding_window": 5}),
    "qwen2": (
        "bfloat16",
        GROUPED | {"use_sliding_window": True, "sliding_window": 7, "max_window_layers": 1},
    ),
    "qwen3": ("bfloat16", GROUPED | {"head_dim": 8, "sliding_window": 3}),
    "gemma": ("bfloat16", MLP | {"num_key_value_heads": 1, "head_dim": 10, "hidden_act": "gelu"}),
    "gpt_neox": ("float16", MLP | {"rotary_pct": 0.5, "rotary_emb_base": 100}),
    "gpt_neox-sequential": ("float16", MLP | {"use_parallel_residual": False, "attention_bias": False}),
    "opt": ("float16", {"ffn_dim": 20}),
    "opt-350m": ("float16", {"ffn_dim": 20, "word_embed_proj_dim": 12, "do_layer_norm_before": False}),
    "phi": ("float16", MLP),
    "phi-head-norms": ("float16", MLP | {"qk_layernorm": True, "num_key_value_heads": 1}),
}


def randomise(model: Any) -> None:
    for name, values in model.named_parameters():
        if values.dim() == 2:
            values.normal_(0, 1.5 / values.shape[1] ** 0.5)
        else:
            is_gain = name.endswith("weight") and model.config.model_type != "gemma"
            values.normal_(float(is_gain), 0.3)


def make(name: str, dtype: str, settings: dict[str, Any]) -> None:
    directory = Path("checkpoints") / name
    directory.mkdir(parents=True)
    sparse = {"model_type": name.split("-")[0], "vocab_size": VOCAB, "bos_token_id": 1, "eos_token_id": None}
    (directory / "config.json").write_text(json.dumps(sparse | SHAPE | settings) + "\n")
    # The engine is tried on both: the few keys above, and all that transformers writes today.
    shutil.copy(directory / "config.json", directory / "sparse_config.json")

    torch.manual_seed(len(name))
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(directory))
    randomise(model)
    model.to(getattr(torch, dtype)).save_pretrained(
        directory, max_shard_size="15KB" if name == "llama" else "1GB"
    )
    (directory / "generation_config.json").unlink()

    model = transformers.AutoModelForCausalLM.from_pretrained(directory, dtype=torch.float32)
    ids = torch.randint(VOCAB, (PROMPT_TOKENS,)).tolist()
    logits = []
    for _ in range(NEW_TOKENS):
        step = model(torch.tensor([ids]), use_cache=False).logits[0, -1]
        ids.append(int(step.argmax()))
        logits.append([round(logit, 5) for logit in step.tolist()])
    expected = {
        "prompt_ids": ids[:PROMPT_TOKENS],
        "ids": ids[PROMPT_TOKENS:],
        "logits": logits,
        "dtype": dtype,
    }
    (directory / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


def main() -> None:
    shutil.rmtree("checkpoints", ignore_errors=True)
    torch.set_grad_enabled(False)
    for name, (dtype, settings) in MODELS.items():
        make(name, dtype, settings)


if __name__ == "__main__":
    main()

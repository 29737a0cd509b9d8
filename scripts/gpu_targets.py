"""The workloads that gpu-check times, most important first, with their targets on an H100."""

from dataclasses import dataclass
from typing import Any, Literal


def make_config(
    model_type: str, vocab: int, hidden: int, intermediate: int, layers: int, heads: int, **extra: Any
) -> dict[str, Any]:
    return {
        "model_type": model_type,
        "vocab_size": vocab,
        "hidden_size": hidden,
        "intermediate_size": intermediate,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "max_position_embeddings": 40960,
        "bos_token_id": 0,
        **extra,
    }


CONFIGS = {
    "llama-3.2-1b": make_config(
        "llama", 128256, 2048, 8192, 16, 32, num_key_value_heads=8, tie_word_embeddings=True
    ),
    "qwen3-8b": make_config("qwen3", 151936, 4096, 12288, 36, 32, num_key_value_heads=8, head_dim=128),
    "qwen2-0.5b": make_config(
        "qwen2", 151936, 896, 4864, 24, 14, num_key_value_heads=2, tie_word_embeddings=True
    ),
    "gpt2": {"model_type": "gpt2"},
    "tiny": make_config("llama", 200, 32, 64, 1, 2),
}

Metric = Literal["ms/step", "tokens/s", "prefill tokens/s"]


@dataclass(frozen=True)
class Workload:
    model: str
    dtype: str
    batch: int
    prompt_tokens: int
    new_tokens: int
    metric: Metric
    target: float | None = None

    def __str__(self) -> str:
        return f"{self.model} {self.dtype} batch {self.batch}, {self.prompt_tokens}+{self.new_tokens}"

    def compute_metric(self, prefill_seconds: float, decode_seconds: float) -> float:
        if self.metric == "prefill tokens/s":
            return self.batch * self.prompt_tokens / prefill_seconds
        step_seconds = decode_seconds / (self.new_tokens - 1)
        return 1e3 * step_seconds if self.metric == "ms/step" else self.batch / step_seconds

    def is_target_met(self, value: float) -> bool:
        if self.target is None:
            return False
        return value <= self.target if self.metric == "ms/step" else value >= self.target


WORKLOADS = [
    Workload("qwen3-8b", "bf16", 1, 64, 128, "ms/step", 5.1),
    Workload("qwen3-8b", "q4", 1, 64, 128, "tokens/s", 560),
    Workload("llama-3.2-1b", "bf16", 1, 64, 128, "ms/step", 0.93),
    Workload("qwen3-8b", "bf16", 8, 64, 128, "ms/step", 5.4),
    Workload("qwen3-8b", "bf16", 1, 4096, 2, "prefill tokens/s", 42000),
    Workload("qwen3-8b", "q4", 1, 512, 2, "prefill tokens/s", 25000),
    Workload("qwen3-8b", "bf16", 32, 64, 1024, "tokens/s", 4900),
    Workload("qwen3-8b", "bf16", 64, 64, 1024, "tokens/s", 8200),
    Workload("qwen3-8b", "bf16", 1, 32000, 32, "ms/step"),
    Workload("gpt2", "bf16", 1, 256, 64, "tokens/s"),
    Workload("qwen2-0.5b", "bf16", 1, 256, 64, "tokens/s"),
    Workload("qwen2-0.5b", "bf16", 8, 256, 64, "tokens/s"),
]
SMALL_WORKLOADS = [
    Workload("tiny", "bf16", 1, 3, 4, "ms/step", 1),
    Workload("tiny", "bf16", 1, 3, 2, "prefill tokens/s"),
]
UNSUPPORTED_TARGETS = ["gpt-oss-20b MXFP4 batch 1 (target 1.85 ms/step): the engine lacks this architecture"]

"""Model shapes on random weights, as decodelab's config.json and as llama.cpp's GGUF."""

import json
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

MAX_POSITIONS = 4096
GGML_TYPES = {"f16": "F16", "q8": "Q8_0", "q4": "Q4_0"}


@dataclass(frozen=True)
class Shape:
    hidden_size: int
    intermediate_size: int
    num_layers: int
    num_heads: int
    num_kv_heads: int
    vocab_size: int


# All use the Llama architecture. ik_llama.cpp cannot run GPT-2, so GPT-2-sized has only its dimensions.
SHAPES = {
    "SmolLM2-135M": Shape(576, 1536, 30, 9, 3, 49152),
    "GPT-2-sized": Shape(768, 2048, 12, 12, 12, 50257),
    "Qwen2-0.5B": Shape(896, 4864, 24, 14, 2, 151936),
    "Llama-3.2-1B": Shape(2048, 8192, 16, 32, 8, 128256),
    "width-672": Shape(672, 1760, 12, 7, 1, 32001),
    "width-32": Shape(32, 96, 2, 4, 4, 259),
}


def write_config(shape: Shape, directory: Path) -> None:
    config = {
        "model_type": "llama",
        "hidden_size": shape.hidden_size,
        "intermediate_size": shape.intermediate_size,
        "num_hidden_layers": shape.num_layers,
        "num_attention_heads": shape.num_heads,
        "num_key_value_heads": shape.num_kv_heads,
        "vocab_size": shape.vocab_size,
        "max_position_embeddings": MAX_POSITIONS,
        "tie_word_embeddings": True,
        "bos_token_id": 1,
    }
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "config.json").write_text(json.dumps(config))


def get_matrix_shapes(shape: Shape) -> dict[str, tuple[int, int]]:
    """Returns the output and input size of each matrix in a layer."""
    hidden, intermediate = shape.hidden_size, shape.intermediate_size
    kv_size = hidden // shape.num_heads * shape.num_kv_heads
    return {
        "attn_q": (hidden, hidden),
        "attn_k": (kv_size, hidden),
        "attn_v": (kv_size, hidden),
        "attn_output": (hidden, hidden),
        "ffn_gate": (intermediate, hidden),
        "ffn_up": (intermediate, hidden),
        "ffn_down": (hidden, intermediate),
    }


def write_gguf(shape: Shape, dtype: str, path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    random = np.random.default_rng(0)
    writer.add_file_type(gguf.LlamaFileType["MOSTLY_" + GGML_TYPES[dtype]])
    writer.add_context_length(MAX_POSITIONS)
    writer.add_embedding_length(shape.hidden_size)
    writer.add_feed_forward_length(shape.intermediate_size)
    writer.add_block_count(shape.num_layers)
    writer.add_head_count(shape.num_heads)
    writer.add_head_count_kv(shape.num_kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    writer.add_token_list(tokens + [f"t{i}" for i in range(len(tokens), shape.vocab_size)])

    def add_matrix(name: str, rows: int, columns: int, dtype: str) -> None:
        kind = gguf.GGMLQuantizationType[GGML_TYPES[dtype]]
        sample_rows = gguf.quantize(random.normal(0, columns**-0.5, (61, columns)).astype(np.float32), kind)
        writer.add_tensor(
            name + ".weight", np.resize(sample_rows, (rows, sample_rows.shape[1])), raw_dtype=kind
        )

    def add_norm(name: str) -> None:
        writer.add_tensor(name + ".weight", np.ones(shape.hidden_size, np.float32))

    add_matrix(
        "token_embd", shape.vocab_size, shape.hidden_size, "q8" if dtype == "q4" else dtype
    )  # as decodelab's
    add_norm("output_norm")
    for layer in range(shape.num_layers):
        add_norm(f"blk.{layer}.attn_norm")
        add_norm(f"blk.{layer}.ffn_norm")
        for name, (rows, columns) in get_matrix_shapes(shape).items():
            add_matrix(f"blk.{layer}.{name}", rows, columns, dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

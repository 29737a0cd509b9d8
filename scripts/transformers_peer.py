"""Time transformers' generate, as a command arm of `decodelab bench sweep` or `decodelab bench paired`.

It needs only Python, torch and transformers, and prints a run file with its own set-up and the prefill
and decode time of each call. On a GPU, with random weights, a static cache and torch.compile:

    decodelab bench paired --model DIRECTORY/config.json --no-weights --device cuda --dtype bf16 \\
        --batch 1,8 --context 256 --new-tokens 64 --pairs 4 --out peer.jsonl \\
        --baseline 'python3 transformers_peer.py --model {model} --no-weights --compile
            --device {device} --dtype {dtype} --batch {batch} --prompt-tokens {prompt_tokens}
            --new-tokens {new_tokens} --warmups {warmups} --calls {calls} --out {out}'

For the CPU, pass --device cpu. For real weights, name a directory or a Hugging Face model and remove
both --no-weights flags. The arms are compared on decode time unless --timed is request.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import Any

TORCH_DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", required=True, help="a Hugging Face name, a directory or a config.json")
    parser.add_argument("--no-weights", action="store_true", help="use random weights")
    parser.add_argument("--compile", action="store_true", help="use a static cache and torch.compile")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or cuda:N")
    parser.add_argument("--dtype", default="f32", choices=TORCH_DTYPES)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--prompt-tokens", type=int, default=256)
    parser.add_argument("--new-tokens", type=int, default=64)
    parser.add_argument("--warmups", type=int, default=2)
    parser.add_argument("--calls", type=int, default=3)
    parser.add_argument(
        "--timed", default="decode", choices=["decode", "request"], help="the time to compare"
    )
    parser.add_argument("--out", type=Path, help="the run file to write (default: standard output)")
    arguments = parser.parse_args()
    for name, minimum in {"batch": 1, "prompt_tokens": 1, "new_tokens": 2, "warmups": 1, "calls": 1}.items():
        value = getattr(arguments, name)
        if value < minimum:
            parser.error(f"--{name.replace('_', '-')} is {value}; expected at least {minimum}")
    return arguments


def load_model(arguments: argparse.Namespace) -> Any:
    import torch
    import transformers

    transformers.utils.logging.disable_progress_bar()
    dtype = getattr(torch, TORCH_DTYPES[arguments.dtype])
    if not arguments.no_weights:
        model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=dtype)
        return model.to(arguments.device).eval()
    config = transformers.AutoConfig.from_pretrained(arguments.model)
    torch.manual_seed(0)
    with torch.device(arguments.device):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()


def make_compile_options() -> dict[str, Any]:
    """With these options, generate passes its decode step to torch.compile."""
    import transformers

    compile_config = transformers.CompileConfig(mode="reduce-overhead", dynamic=False)
    compile_config._compile_all_devices = True
    return {"cache_implementation": "static", "compile_config": compile_config}


def make_prompts(config: Any, batch: int, prompt_tokens: int) -> list[list[int]]:
    """Returns the prompts of bench.Workload: BOS, then the bytes of lower-case letters."""
    bos = config.bos_token_id or 0
    prompts = [
        [bos, *(97 + (37 * i + 11 * row + 5) % 26 for i in range(1, prompt_tokens))] for row in range(batch)
    ]
    return [[token % config.vocab_size for token in prompt] for prompt in prompts]


def time_call(
    model: Any, prompts: Any, arguments: argparse.Namespace, options: dict[str, Any]
) -> dict[str, float]:
    import torch

    def read_clock() -> float:
        if model.device.type == "cuda":
            torch.cuda.synchronize(model.device)
        return time.perf_counter()

    first_token_times: list[float] = []

    def record_first_token(_: Any, scores: Any) -> Any:
        if not first_token_times:  # synchronizing at every token would slow transformers down
            first_token_times.append(read_clock())
        return scores

    start = read_clock()
    with torch.no_grad():
        ids = model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            do_sample=False,
            max_new_tokens=arguments.new_tokens,
            eos_token_id=None,
            pad_token_id=0,
            logits_processor=[record_first_token],
            **options,
        )
    end = read_clock()
    generated_count = ids.shape[1] - arguments.prompt_tokens
    if generated_count != arguments.new_tokens:
        raise RuntimeError(f"generate returned {generated_count} new tokens; expected {arguments.new_tokens}")
    decode_seconds = end - first_token_times[0]
    return {
        "seconds": decode_seconds if arguments.timed == "decode" else end - start,
        "prefill_seconds": first_token_times[0] - start,
        "decode_seconds": decode_seconds,
        "decode_tokens": arguments.batch * (arguments.new_tokens - 1),
    }


def describe_setup(model: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    import torch

    setup = {
        "tool": "transformers",
        "timed": arguments.timed,
        "model": arguments.model,
        "device": arguments.device,
        "dtype": arguments.dtype,
        "quantization": "none",
        "decode": "compiled, static cache" if arguments.compile else "eager",
        "batch": arguments.batch,
        "prompt_tokens": arguments.prompt_tokens,
        "new_tokens": arguments.new_tokens,
    }
    if arguments.no_weights:
        setup["weights"] = "random"
    if model.device.type == "cuda":
        setup["hardware"] = torch.cuda.get_device_name(model.device)
    else:
        setup["threads"] = torch.get_num_threads()
    return setup


def measure(arguments: argparse.Namespace) -> dict[str, Any]:
    import torch
    import transformers

    start = time.perf_counter()
    model = load_model(arguments)
    load_seconds = time.perf_counter() - start
    options = make_compile_options() if arguments.compile else {}
    prompts = torch.tensor(
        make_prompts(model.config, arguments.batch, arguments.prompt_tokens), device=model.device
    )
    calls = [
        time_call(model, prompts, arguments, options) for _ in range(arguments.warmups + arguments.calls)
    ]
    if arguments.compile and not torch._dynamo.utils.counters["stats"]["unique_graphs"]:
        raise RuntimeError("--compile was given, but transformers did not compile its decode step")
    return {
        "profile": {"batch": arguments.batch},
        "setup": describe_setup(model, arguments),
        "calls": calls[arguments.warmups :],
        "build": f"transformers {transformers.__version__} torch {torch.__version__}",
        "load_seconds": load_seconds,
    }


def main() -> None:
    arguments = parse_arguments()
    records = [{"format": "decodelab.runs", "version": 1}, measure(arguments)]
    text = "".join(json.dumps(record) + "\n" for record in records)
    if arguments.out is None:
        sys.stdout.write(text)
    else:
        with arguments.out.open("x") as file:
            file.write(text)


if __name__ == "__main__":
    main()

"""Train a small tokenizer of each kind, and write what `tokenizers` makes of 1,000 strings.

Run it in this directory, with tokenizers installed. expected.json has, for each tokenizer, the CRC-32
of each string's ids and of their decoded text.
"""

import json
import random
import zlib
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

STORY = Path("../../../testdata/lighthouse.txt").read_text()
PRETRAINED = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
PUNCTUATION = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
FRAGMENTS = [
    *[
        " ",
        "  ",
        "    ",
        "\n",
        "\n\n",
        "\r\n",
        "\t",
        " \n ",
        "\u00a0",
        "\u2003",
        "\u0085",
        "\u001c",
        "\u200b",
        "\u3000",
    ],
    *["'s", "'T", "'Re", "'ll", "''", "’s", ".", ", ", "?!", "...", "-", "--", "_", "(", "){", "://", "=="],
    *[
        "1",
        "42",
        "2027",
        "3.14159",
        "1234567",
        "²",
        "½",
        "٣٤٥",
        "Ⅷ",
        "ﬁ",
        "é",
        "e\u0301",
        "Å",
        "ß",
        "İ",
        "naïve",
    ],
    *[
        "東京",
        "の",
        "한국어",
        "\u1112\u1161\u11ab",
        "Привет",
        "مرحبا",
        "हिन्दी",
        "ไทย",
        "🙂",
        "👩\u200d👩\u200d👧",
        "🇫🇷",
    ],
    *[
        "\x00",
        "\x04",
        "\x7f",
        "\u00ad",
        "\ufeff",
        "\ufffd",
        "▁",
        "Ġ",
        "<0x41>",
        "aaaaaaaaaaaaaaaaaaaaa",
        "camelCase",
    ],
    *[
        "<s>",
        "</s>",
        "<s",
        "<|endoftext|>",
        "<|im_start|>",
        "<left>",
        "<right>",
        "WORD",
        "plain text",
        "<s>x",
    ],
]


def strings() -> list[str]:
    generator, words = random.Random(1), STORY.split()

    def part() -> str:
        if generator.random() < 0.6:
            return generator.choice(FRAGMENTS)
        return generator.choice(["", " ", " "]) + generator.choice(words)

    return ["", *FRAGMENTS] + ["".join(part() for _ in range(generator.randint(2, 12))) for _ in range(1000)]


def train(texts: list[str], byte_level: bool, model: dict[str, Any], **parts: Any) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(**model))
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    fallback = [f"<0x{b:02X}>" for b in range(256)] if model.get("byte_fallback") else []
    alphabet = {"initial_alphabet": pre.ByteLevel.alphabet()} if byte_level else {"limit_alphabet": 70}
    specials = ["<unk>", "<s>", "</s>"]
    trainer = trainers.BpeTrainer(
        vocab_size=560, special_tokens=specials + fallback, show_progress=False, **alphabet
    )
    tokenizer.train_from_iterator(texts[::3] + STORY.splitlines(), trainer)

    description = json.loads(tokenizer.to_str())
    del description["added_tokens"][len(specials) :]  # bytes are ordinary tokens
    if model.get("ignore_merges"):
        del description["model"]["merges"][-100:]  # so that it matters
    tokenizer = Tokenizer.from_str(json.dumps(description))
    tokenizer.add_tokens(
        [
            AddedToken("<left>", lstrip=True, normalized=False),
            AddedToken("<right>", rstrip=True, normalized=False),
            AddedToken("WORD", single_word=True, normalized=False),
            AddedToken("plain text", normalized=True),
            AddedToken("<s>x", normalized=False),
        ]
    )
    return tokenizer


def kinds(texts: list[str]) -> dict[str, Tokenizer]:
    bos = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    both = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)])
    spaces = normalizers.Replace(" ", "▁")
    decode_steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    stripping = decoders.Sequence([*decode_steps, decoders.Strip(" ", 1, 0)])

    def byte_level(splits: list[Any], ignore_merges: bool = False, **parts: Any) -> Tokenizer:
        parts.setdefault("pre_tokenizer", pre.Sequence([*splits, pre.ByteLevel(False, use_regex=False)]))
        return train(texts, True, {"ignore_merges": ignore_merges}, decoder=decoders.ByteLevel(), **parts)

    def sentence_piece(byte_fallback: bool = True, **parts: Any) -> Tokenizer:
        return train(
            texts, False, {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": byte_fallback}, **parts
        )

    def words(numbers: str) -> list[Any]:
        return [pre.Split(Regex(CONTRACTIONS + numbers + PUNCTUATION), "isolated")]

    return {
        "llama3": byte_level(
            words(r"\p{N}{1,3}"), True, post_processor=processors.Sequence([processors.ByteLevel(), bos])
        ),
        "qwen": byte_level(words(r"\p{N}"), normalizer=normalizers.NFC()),
        "prefix-space": byte_level([], pre_tokenizer=pre.ByteLevel(True), normalizer=normalizers.NFKC()),
        "splits": byte_level(
            [
                pre.Digits(False),
                pre.Split("-", "removed"),
                pre.Split(".", "merged_with_previous"),
                pre.Split(" ", "merged_with_next"),
                pre.Split(Regex(r"\p{Lu}"), "contiguous", invert=True),
            ]
        ),
        "llama2": sentence_piece(
            normalizer=normalizers.Sequence([normalizers.Prepend("▁"), spaces]),
            decoder=stripping,
            post_processor=bos,
        ),
        "mistral": sentence_piece(
            pre_tokenizer=pre.Metaspace(prepend_scheme="first", split=False),
            decoder=stripping,
            post_processor=bos,
        ),
        "gemma": sentence_piece(
            normalizer=spaces, decoder=decoders.Sequence(decode_steps), post_processor=bos
        ),
        "no-fallback": sentence_piece(
            False, pre_tokenizer=pre.Metaspace(), decoder=decoders.Metaspace(), post_processor=both
        ),
    }


def checksums(tokenizer: Tokenizer, text: str) -> list[int]:
    ids = tokenizer.encode(text).ids
    return [zlib.crc32(value.encode()) for value in (" ".join(map(str, ids)), tokenizer.decode(ids))]


def main() -> None:
    texts = strings()
    tokenizers = kinds(texts)
    for name, tokenizer in tokenizers.items():
        tokenizer.save(f"{name}.json", pretty=False)
    tokenizers |= {name: Tokenizer.from_pretrained(name) for name in PRETRAINED}
    sums = {name: [checksums(tokenizer, text) for text in texts] for name, tokenizer in tokenizers.items()}
    Path("expected.json").write_text(json.dumps({"texts": texts, "sums": sums}, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()

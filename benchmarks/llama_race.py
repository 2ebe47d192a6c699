"""Races 4-bit decoding against llama.cpp, at the same 4.5 bits a weight.

llama.cpp gets a Q4_0 file of the same architecture. Its weights are random, which does not change
the time. Both sides decode 64 tokens after a prompt of 32; only ours also picks each next token.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import gguf
import numpy as np

import decoders

# Of SmolLM2-135M.
_LAYERS, _WIDTH, _HIDDEN, _HEADS, _KEY_HEADS, _VOCABULARY = 30, 576, 1536, 9, 3, 49152


def write_gguf(path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(_LAYERS)
    writer.add_context_length(8192)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_HIDDEN)
    writer.add_head_count(_HEADS)
    writer.add_head_count_kv(_KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(_VOCABULARY)
    writer.add_tokenizer_model("none")
    keys = _WIDTH // _HEADS * _KEY_HEADS
    matrices = {"token_embd": (_VOCABULARY, _WIDTH), "output": (_VOCABULARY, _WIDTH)}
    norms = ["output_norm"]
    for layer in range(_LAYERS):
        shapes = {"attn_q": (_WIDTH, _WIDTH), "attn_output": (_WIDTH, _WIDTH)}
        shapes |= {
            "attn_k": (keys, _WIDTH),
            "attn_v": (keys, _WIDTH),
            "ffn_down": (_WIDTH, _HIDDEN),
        }
        shapes |= {"ffn_gate": (_HIDDEN, _WIDTH), "ffn_up": (_HIDDEN, _WIDTH)}
        matrices |= {f"blk.{layer}.{name}": shape for name, shape in shapes.items()}
        norms += [f"blk.{layer}.attn_norm", f"blk.{layer}.ffn_norm"]
    random, kind = np.random.default_rng(0), gguf.GGMLQuantizationType.Q4_0
    for name, shape in matrices.items():
        weights = random.standard_normal(shape, np.float32) / 30
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights, kind), raw_dtype=kind)
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(_WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def peer_seconds(program: str, model: Path, threads: int) -> float:
    options = ["-t", str(threads), "-p", "0", "-d", "32", "-n", "64", "-r", "3", "-o", "json"]
    result = subprocess.run([program, "-m", model, *options], check=True, capture_output=True)
    return float(statistics.median(json.loads(result.stdout)[0]["samples_ns"])) / 64e9


def our_seconds(generate: decoders.Generate) -> float:
    def once() -> float:
        times = [time.perf_counter() for _ in generate()]
        return (times[-1] - times[0]) / (len(times) - 1)

    return statistics.median(once() for _ in range(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama-bench", default="llama-bench", help="llama.cpp's program")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if not (program := shutil.which(arguments.llama_bench)):
        parser.error(f"there is no {arguments.llama_bench}; install llama.cpp, or give its path")
    model = decoders.in_four_bits(decoders.language_model()) / "random-q4_0.gguf"
    write_gguf(model)
    print("| Threads | sprat, ms a token | llama.cpp |\n|---|---|---|")
    for threads in (1, 2):
        ours, _ = decoders.language_rivals(threads, 32, four_bits=True)
        rounds = [
            (our_seconds(ours), peer_seconds(program, model, threads))
            for _ in range(arguments.rounds)
        ]
        cells = (f"{1e3 * statistics.median(each):.2f}" for each in zip(*rounds, strict=True))
        print(f"| {threads} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

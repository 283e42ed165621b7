"""Times llama.cpp's generation on a Llama model's weights in 16 bits. Prints one JSON line.

The file that it converts has no vocabulary, since llama-bench feeds random tokens.
"""

import argparse
import json
import subprocess
from pathlib import Path

import gguf
import torch
from transformers import AutoModelForCausalLM


def convert(name: str, path: Path, kind: str) -> None:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for own_name, parameter in model.named_parameters():
        stored = gguf.GGMLQuantizationType[kind.upper() if parameter.dim() == 2 else "F32"]
        values = gguf.quantize(parameter.detach().numpy(), stored)
        writer.add_tensor(names.get_name(own_name, [".weight"]), values, raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--llama-bench", required=True)
    parser.add_argument("--folder", type=Path, required=True, help="keeps the converted file")
    parser.add_argument("--type", choices=["f16", "bf16"], default="bf16")
    parser.add_argument("--tokens", type=int, default=64)
    args = parser.parse_args()
    path = args.folder / f"{args.model.replace('/', '--')}.{args.type}.gguf"
    if not path.exists():
        convert(args.model, path, args.type)
    command = [
        args.llama_bench,
        "-m",
        path,
        "-p",
        0,
        "-n",
        args.tokens,
        "-r",
        1,
        "-t",
        torch.get_num_threads(),
    ]
    output = subprocess.run([*map(str, command), "-o", "json"], check=True, capture_output=True).stdout
    print(json.dumps({"tokens_per_second": json.loads(output)[0]["avg_ts"]}))


if __name__ == "__main__":
    main()

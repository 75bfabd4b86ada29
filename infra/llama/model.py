"""Downloads a small model, and writes it in the format that llama.cpp reads."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from huggingface_hub import snapshot_download

REVISIONS = {
    "SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
}
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def add_tensor(writer: gguf.GGUFWriter, name: str, tensor: LocalTensor, head: int) -> None:
    values = gguf.dequantize(tensor.mmap_bytes(), gguf.GGMLQuantizationType[tensor.dtype])
    values = np.asarray(values).reshape(tensor.shape)
    if name.endswith(("attn_q.weight", "attn_k.weight")):
        # The rotary encoding pairs rows. The source keeps a head's two halves apart, where
        # llama.cpp expects each pair side by side.
        values = values.reshape(-1, 2, head // 2, values.shape[1]).swapaxes(1, 2)
        values = values.reshape(tensor.shape)
    kind = gguf.GGMLQuantizationType.F32 if values.ndim == 1 else gguf.GGMLQuantizationType.Q8_0
    writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)


def convert(folder: Path, output: Path) -> None:
    config = json.loads((folder / "config.json").read_bytes())
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(output, "llama", use_temp_file=True)
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_vocabulary(writer, folder)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    head = config["hidden_size"] // heads
    for name, tensor in SafetensorsLocal(folder / "model.safetensors").tensors.items():
        add_tensor(writer, f"{names[name.removesuffix('.weight')]}.weight", tensor, head)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    model, downloads, output = sys.argv[1:]
    folder = snapshot_download(
        f"HuggingFaceTB/{model}",
        revision=REVISIONS[model],
        allow_patterns=FILES,
        cache_dir=downloads,
    )
    convert(Path(folder), Path(output))

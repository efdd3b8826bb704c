"""Serves SmolLM2-1.7B-Instruct with llama.cpp on loopback: `make local-model`.

It is the smallest openly licensed model that was trained to call tools. The first start downloads 3.4 GB of
weights and converts them, as llama.cpp's package has no converter.
"""

import asyncio
import json
import os
from pathlib import Path

from platformdirs import user_cache_path

from worker.embedded.programs import install_program

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
NAME = "smollm2"
WINDOW = 8_192
_TEMPLATE = Path(__file__).with_name("chat_template.jinja")


async def server_command(port):
    program = await install_program("llama.cpp ==9222 cpu*", "llama-server", progress=print)
    weights = user_cache_path("lockstitch") / "models" / f"{NAME}-q8_0.gguf"
    if not weights.exists():
        print(f"Fetching {REPOSITORY} into {weights} (first time only)")
        await asyncio.to_thread(_convert, weights)
    options = (
        f"--alias {NAME} --host 127.0.0.1 --port {port} --ctx-size {WINDOW} --parallel 1 --temp 0 --jinja"
    )
    threads = ["--threads", str(os.cpu_count())]
    return [
        str(each)
        for each in (program, "-m", weights, *options.split(), *threads, "--chat-template-file", _TEMPLATE)
    ]


def _convert(target):
    import gguf
    import ml_dtypes  # noqa: F401  It teaches numpy the weights' bfloat16.
    from huggingface_hub import snapshot_download
    from safetensors import safe_open

    wanted = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    folder = Path(snapshot_download(REPOSITORY, allow_patterns=wanted))
    config = json.loads((folder / "config.json").read_text())
    target.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(unfinished := target.with_suffix(".part"), "llama")
    _describe(writer, config)
    _add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    with safe_open(folder / "model.safetensors", "np") as tensors:
        for key in tensors.keys():  # noqa: SIM118  It is no mapping.
            name, tensor = (
                names.get_name(key, try_suffixes=[".weight"]),
                tensors.get_tensor(key).astype("float32"),
            )
            if key.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp pairs a head's rows differently.
                by_head = tensor.reshape(config["num_attention_heads"], 2, -1, tensor.shape[1])
                tensor = by_head.swapaxes(1, 2).reshape(tensor.shape)
            if tensor.ndim == 1:
                writer.add_tensor(name, tensor)
            else:
                writer.add_tensor(name, gguf.quantize(tensor, eight_bits), raw_dtype=eight_bits)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(target)


def _describe(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer, folder):
    import gguf

    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, special = tokenizer["model"]["vocab"], {each["content"] for each in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


if __name__ == "__main__":
    command = asyncio.run(server_command(8080))
    print(
        f"Use it with LOCKSTITCH_MODEL=openai-chat:{NAME} OPENAI_BASE_URL=http://127.0.0.1:8080/v1",
        flush=True,
    )
    os.execv(command[0], command)

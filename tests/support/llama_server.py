"""llama.cpp's server from conda-forge on loopback, with a small instruction-tuned model."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.broker import CACHE, find_free_port
from tests.support.conda import create_conda_environment
from tests.support.deployment import send_get_request, wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_PREFIX = CACHE / "llama.cpp"
_PROGRAM_PATH = _PREFIX / "bin" / "llama-server"
_MODEL_PATH = CACHE / "SmolLM2-135M-Instruct.gguf"


def describe_missing_tools():
    """Return a message that names the tools to install before starting the server, or None."""
    if _PROGRAM_PATH.exists() or shutil.which("micromamba"):
        return None
    return "The language model's tests need micromamba, to fetch llama.cpp from conda-forge"


@contextmanager
def start_llama_server(directory, api_key_path):
    """Yield the base URL of a server that requires the key at `api_key_path`."""
    if not _PROGRAM_PATH.exists():
        create_conda_environment(_PREFIX, "llama.cpp=*=cpu*")
    if not _MODEL_PATH.exists():
        temporary_path = _MODEL_PATH.with_suffix(f".{os.getpid()}")
        _convert_model(temporary_path)
        temporary_path.replace(_MODEL_PATH)
    port = find_free_port()
    command = [_PROGRAM_PATH, "--model", _MODEL_PATH, "--api-key-file", api_key_path]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    command += ["--threads", "1", "--parallel", "1", "--ctx-size", "1024"]
    log_path = directory / "llama-server.log"
    with log_path.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            wait_until(
                lambda: process.poll() is not None or send_get_request(port, "/health")[0] == 200,
                description="llama-server",
            )
            assert process.poll() is None, log_path.read_text()
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _convert_model(output_path):
    """Write `MODEL` in GGUF format, with 8-bit weights. The hub's repository has safetensors."""
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    directory = Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"]))
    config = json.loads((directory / "config.json").read_text())
    tokenizer = json.loads((directory / "tokenizer.json").read_text())
    writer = gguf.GGUFWriter(output_path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special_tokens = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special_tokens else gguf.TokenType.NORMAL for t in tokens]
    )
    gguf.SpecialVocab(directory, load_merges=True).add_to_gguf(writer, quiet=True)

    tensor_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(directory / "model.safetensors").items():
        weights = tensor.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates adjacent dimensions; transformers rotates a head's two halves.
            halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        data_type = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        writer.add_tensor(
            tensor_names.get_name(name, try_suffixes=[".weight"]),
            gguf.quantize(weights, data_type),
            raw_dtype=data_type,
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

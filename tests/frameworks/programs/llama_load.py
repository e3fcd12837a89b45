"""Takes a path and a length of context. Writes a model with 22 MiB of zero weights there, and loads it."""

import math
import struct
import sys

from cyllama.llama import llama_cpp

WIDTH, LAYERS, WORDS = 512, 3, 512


def text(value):
    return struct.pack("<Q", len(value)) + value.encode()


def setting(name, value):
    if isinstance(value, str):
        return text(name) + struct.pack("<I", 8) + text(value)
    return text(name) + (
        struct.pack("<II", 4, value) if isinstance(value, int) else struct.pack("<If", 6, value)
    )


def write_model(path):
    settings = {
        "general.architecture": "llama",
        "tokenizer.ggml.model": "no_vocab",
        "llama.vocab_size": WORDS,
        "llama.context_length": 1 << 16,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": WIDTH,
        "llama.block_count": LAYERS,
        "llama.attention.head_count": 8,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
    }
    shapes = {"token_embd": (WIDTH, WORDS), "output_norm": (WIDTH,), "output": (WIDTH, WORDS)}
    for layer in range(LAYERS):
        shapes |= {f"blk.{layer}.{name}_norm": (WIDTH,) for name in ("attn", "ffn")}
        for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
            shapes[f"blk.{layer}.{name}"] = (WIDTH, WIDTH)
    header = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(settings))
    header += b"".join(setting(*pair) for pair in settings.items())
    size = 0
    for name, shape in shapes.items():
        header += text(name + ".weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, size)
        size += 4 * math.prod(shape)
    with open(path, "wb") as file:
        file.write(header + bytes(-len(header) % 32 + size))


write_model(sys.argv[1])
llama_cpp.ggml_backend_load_all()
model_options = llama_cpp.LlamaModelParams()
model_options.n_gpu_layers = 99
context_options = llama_cpp.LlamaContextParams()
context_options.n_ctx = int(sys.argv[2])
try:
    model = llama_cpp.LlamaModel(sys.argv[1], model_options)
    context = llama_cpp.LlamaContext(model, context_options)
    print("loaded")
except (ValueError, RuntimeError):
    print("refused")

"""tiny_model.py FILE F16|Q4_0: writes a Llama of two layers, with seeded random weights of that type."""

import sys

import gguf
import numpy

WIDTH, HIDDEN, HEADS, KEY_HEADS, LAYERS, TOKENS = 256, 512, 4, 2, 2, 256
path, kind = sys.argv[1], gguf.GGMLQuantizationType[sys.argv[2]]
random = numpy.random.default_rng(1)
writer = gguf.GGUFWriter(path, "llama")


def add_matrix(name, rows, columns, scale=None):
    weights = random.normal(0, scale or columns**-0.5, (rows, columns)).astype(numpy.float32)
    writer.add_tensor(f"{name}.weight", gguf.quantize(weights, kind), raw_dtype=kind)


def add_norm(name):
    writer.add_tensor(f"{name}.weight", random.uniform(0.5, 1.5, WIDTH).astype(numpy.float32))


writer.add_context_length(256)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(HIDDEN)
writer.add_block_count(LAYERS)
writer.add_head_count(HEADS)
writer.add_head_count_kv(KEY_HEADS)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_vocab_size(TOKENS)
writer.add_tokenizer_model("no_vocab")
add_matrix("token_embd", TOKENS, WIDTH, scale=1)
for layer in range(LAYERS):
    add_norm(f"blk.{layer}.attn_norm")
    add_norm(f"blk.{layer}.ffn_norm")
    for name, rows, columns in [
        ("attn_q", WIDTH, WIDTH),
        ("attn_k", WIDTH * KEY_HEADS // HEADS, WIDTH),
        ("attn_v", WIDTH * KEY_HEADS // HEADS, WIDTH),
        ("attn_output", WIDTH, WIDTH),
        ("ffn_gate", HIDDEN, WIDTH),
        ("ffn_up", HIDDEN, WIDTH),
        ("ffn_down", WIDTH, HIDDEN),
    ]:
        add_matrix(f"blk.{layer}.{name}", rows, columns)
add_norm("output_norm")
add_matrix("output", TOKENS, WIDTH)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

"""greedy_tokens.py MODEL cpu|gpu COUNT TOKEN...: prints the tokens that llama.cpp puts after those."""

import sys

from cyllama.llama import llama_cpp as llama

path, place, count, *prompt = sys.argv[1:]
llama.ggml_backend_load_all()
model_options = llama.LlamaModelParams()
model_options.n_gpu_layers = 999 if place == "gpu" else 0
model = llama.LlamaModel(path, model_options)
options = llama.LlamaContextParams()
options.n_ctx = 256
options.n_threads = options.n_threads_batch = 1
options.op_offload = options.offload_kqv = place == "gpu"
context = llama.LlamaContext(model, options)
sampler = llama.LlamaSampler(llama.LlamaSamplerChainParams())
sampler.add_greedy()
tokens, position = [int(token) for token in prompt], 0
for _ in range(int(count)):
    context.decode(llama.llama_batch_get_one(tokens[position:], position))
    position = len(tokens)
    tokens.append(sampler.sample(context, -1))
print(*tokens[len(prompt) :])

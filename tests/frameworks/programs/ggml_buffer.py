"""Takes one of llama.cpp's buffers, from which it would carve tensors, and keeps it to the end."""

import ctypes
import sysconfig
from pathlib import Path

(path,) = Path(sysconfig.get_path("platlib")).glob("cyllama_sycl.libs/libggml-sycl*")
ggml = ctypes.CDLL(str(path))
ggml.ggml_backend_sycl_buffer_type.restype = ggml.ggml_backend_buft_alloc_buffer.restype = ctypes.c_void_p
kind = ctypes.c_void_p(ggml.ggml_backend_sycl_buffer_type(0))
assert ggml.ggml_backend_buft_alloc_buffer(kind, ctypes.c_size_t(8 << 20))

"""Uses ggml, llama.cpp's tensor library, as someone does who writes a new model.

A view of two rows has a stride that is too long for its tensor, unless the last argument is "right". The
first argument says what is done with it: "copy" it to the host, or "compute" with it.
"""

import ctypes
import sys
import sysconfig
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

(path,) = Path(sysconfig.get_path("platlib")).glob("cyllama_sycl.libs/libggml-sycl*")
library = ctypes.CDLL(str(path))
F32, Q4_0 = c_int(0), c_int(2)


class Options(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("memory", c_void_p), ("leaves_tensors_unplaced", c_bool)]


def ggml(name, *arguments):
    function = getattr(library, "ggml_" + name)
    function.restype = c_void_p
    return c_void_p(function(*arguments))


def tensor(context, name, kind, length):
    return ggml("set_name", ggml("new_tensor_1d", context, kind, c_int64(length)), c_char_p(name))


def read(source, count):
    numbers = (c_float * count)()
    ggml("backend_tensor_get", source, numbers, c_size_t(0), c_size_t(4 * count))
    return numbers


backend = ggml("backend_sycl_init", c_int(0))
weights = ggml("init", Options(1 << 20, None, True))
scores = tensor(weights, b"scores", F32, 20)
tensor(weights, b"padded", Q4_0, 32)
stride = 10 if sys.argv[-1] == "right" else 16
rows = ggml("view_2d", weights, scores, c_int64(10), c_int64(2), c_size_t(4 * stride), c_size_t(0))
buffer = ggml("backend_alloc_ctx_tensors", weights, backend)  # placement
ggml("backend_buffer_clear", buffer, c_int(0))
ggml("backend_tensor_set", scores, (c_float * 20)(*range(20)), c_size_t(0), c_size_t(80))

if sys.argv[1] == "copy":
    print(sum(read(rows, stride + 10)))  # copy
else:
    allocator = ggml("gallocr_new", ggml("backend_get_default_buffer_type", backend))
    # The second graph gets the same bytes as the first, in other parts.
    for source in (rows, ggml("view_1d", weights, scores, c_int64(5), c_size_t(0))):
        context = ggml("init", Options(1 << 20, None, True))
        result = ggml("sqr", context, ggml("neg", context, source))
        graph = ggml("new_graph", context)
        ggml("build_forward_expand", graph, result)
        ggml("gallocr_alloc_graph", allocator, graph)
        ggml("backend_graph_compute", backend, graph)  # compute
        print(sum(read(result, ggml("nelements", result).value)))
    ggml("gallocr_free", allocator)
ggml("backend_buffer_free", buffer)
ggml("backend_free", backend)

"""Finds the layer in this process and calls its C functions, without starting Level Zero."""

import ctypes
import enum
import functools
import os
from collections.abc import Callable
from pathlib import Path

LAYER_FILE = "libzemem_layer.so"


class ZememError(RuntimeError):
    """zemem could not do what was asked."""


class NotUnderZememError(ZememError):
    """This process was not started under zemem."""


class Result(enum.IntEnum):
    """The values of ze_result_t that a caller may expect."""

    SUCCESS = 0
    NOT_AVAILABLE = 0x70010001
    UNINITIALIZED = 0x78000001
    INVALID_ARGUMENT = 0x78000004


class _DlInfo(ctypes.Structure):
    _fields_ = [("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3)]


@functools.cache
def _layer_path() -> Path | None:
    """The layer is beside the preload, whichever copy of zemem has started this process."""
    process = ctypes.CDLL(None)
    layers = [name.strip().lower() for name in os.environ.get("ZE_ENABLE_LAYERS", "").split(",")]
    is_enabled = any(name == "zemem" or name.endswith(LAYER_FILE) for name in layers)
    if not is_enabled or not hasattr(process, "zememPreloadFacts"):
        return None
    preload = _DlInfo()
    process.dladdr(process.zememPreloadFacts, ctypes.byref(preload))
    return Path(os.fsdecode(preload.file)).with_name(LAYER_FILE)


def is_active() -> bool:
    """Whether this process runs under zemem. If it does not, every other function raises an error."""
    return _layer_path() is not None


@functools.cache
def _function(name: str) -> Callable[..., int]:
    path = _layer_path()
    if path is None:
        raise NotUnderZememError(
            "this process does not run under zemem. Start it with `zemem check -- COMMAND` or "
            "`zemem run -- COMMAND`, and add --simulate if there is no GPU."
        )
    try:
        layer = ctypes.CDLL(str(path))
    except OSError as error:
        raise ZememError(f"cannot load zemem's layer: {error}") from error
    find = getattr(layer, "zememLayerFunction", None)
    if find is not None:
        find.restype = ctypes.c_void_p
        if address := find(name.encode()):
            return ctypes.CFUNCTYPE(ctypes.c_uint32)(address)
    raise ZememError(
        f"{path} is older than this Python package. Use the zemem command that pip installed with it."
    )


def call(name: str, *arguments: object, expected: tuple[Result, ...] = ()) -> Result:
    """Numbers must be given as ctypes values. Raises ZememError for a failure that is not expected."""
    result = _function(name)(*arguments)
    if result != Result.SUCCESS and result not in expected:
        raise ZememError(f"{name} failed with the Level Zero result {result:#x}")
    return Result(result)


def decode(text: bytes) -> str:
    return text.decode(errors="replace")

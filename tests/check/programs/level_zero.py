"""The least of Level Zero that the tests' programs need, through ctypes, and the faults that they plant."""

import ctypes
import functools
from ctypes import byref, c_size_t, c_uint32, c_void_p

ze = ctypes.CDLL("libze_loader.so.1")


class Descriptor(ctypes.Structure):
    _fields_ = [("type", c_uint32), ("next", c_void_p), ("flags", c_uint32), ("ordinal", c_uint32)]


CONTEXT_DESC = 0xD
COMMAND_QUEUE_DESC = 0xE
EVENT_POOL_DESC = 0x10
EVENT_DESC = 0x11
DEVICE_MEM_ALLOC_DESC = 0x15
HOST_MEM_ALLOC_DESC = 0x16
MODULE_DESC = 0x1B
KERNEL_DESC = 0x1D
SYNCHRONOUS, ASYNCHRONOUS = 1, 2
ONE_GROUP = (c_uint32 * 3)(1, 1, 1)


@functools.cache
def context():
    count, driver, made = c_uint32(1), c_void_p(), c_void_p()
    assert ze.zeInit(0) == 0
    assert ze.zeDriverGet(byref(count), byref(driver)) == 0
    assert ze.zeContextCreate(driver, byref(Descriptor(CONTEXT_DESC)), byref(made)) == 0
    return made


def allocate(size=64):
    block = c_void_p()
    ze.zeMemAllocHost(
        context(), byref(Descriptor(HOST_MEM_ALLOC_DESC)), c_size_t(size), c_size_t(0), byref(block)
    )
    return block


def free(block):
    ze.zeMemFree(context(), block)


def immediate_list(mode):
    commands = c_void_p()
    descriptor = (c_uint32 * 10)(COMMAND_QUEUE_DESC, 0, 0, 0, 0, 0, 0, mode)
    assert ze.zeCommandListCreateImmediate(context(), device(), descriptor, byref(commands)) == 0
    return commands


def store_kernel(block, offset):
    """The simulator's built-in kernel, which stores one byte."""

    class ModuleDescriptor(ctypes.Structure):
        _fields_ = [
            ("type", c_uint32),
            ("next", c_void_p),
            ("format", c_uint32),
            ("size", c_size_t),
            ("code", ctypes.c_char_p),
            ("flags", c_void_p),
            ("constants", c_void_p),
        ]

    class KernelDescriptor(ctypes.Structure):
        _fields_ = [("type", c_uint32), ("next", c_void_p), ("flags", c_uint32), ("name", ctypes.c_char_p)]

    module, kernel = c_void_p(), c_void_p()
    spirv = ModuleDescriptor(MODULE_DESC, size=4, code=b"\x03\x02\x23\x07")
    assert ze.zeModuleCreate(context(), device(), byref(spirv), byref(module), None) == 0
    assert ze.zeKernelCreate(module, byref(KernelDescriptor(KERNEL_DESC, name=b"store")), byref(kernel)) == 0
    for index, value in enumerate([block, ctypes.c_int64(offset), ctypes.c_uint8(1)]):
        assert ze.zeKernelSetArgumentValue(kernel, index, c_size_t(ctypes.sizeof(value)), byref(value)) == 0
    return kernel


def launch(times):
    block = allocate()
    commands, kernel = immediate_list(SYNCHRONOUS), store_kernel(block, 0)
    for _ in range(times):
        assert ze.zeCommandListAppendLaunchKernel(commands, kernel, ONE_GROUP, None, 0, None) == 0
    free(block)


def correct():
    free(allocate())


def overrun():
    block = allocate(64)
    ctypes.c_char.from_address(block.value + 64).value = b"x"
    free(block)


def free_twice():
    block = allocate()
    free(block)
    free(block)


def overrun_and_keep():
    ctypes.c_char.from_address(allocate(100).value + 100).value = b"x"


@functools.cache
def device():
    count, driver, found = c_uint32(1), c_void_p(), c_void_p()
    context()
    ze.zeDriverGet(byref(count), byref(driver))
    ze.zeDeviceGet(driver, byref(count), byref(found))
    return found


def allocate_on_device(size):
    block = c_void_p()
    descriptor = byref(Descriptor(DEVICE_MEM_ALLOC_DESC))
    assert (
        ze.zeMemAllocDevice(context(), descriptor, c_size_t(size), c_size_t(0), device(), byref(block)) == 0
    )
    return block


def new_event():
    """The host can signal it."""
    pool, event = c_void_p(), c_void_p()
    host_visible = Descriptor(EVENT_POOL_DESC, None, 1, 1)
    assert ze.zeEventPoolCreate(context(), byref(host_visible), 0, None, byref(pool)) == 0
    assert ze.zeEventCreate(pool, (c_uint32 * 8)(EVENT_DESC), byref(event)) == 0
    return event


def store_later(block, offset, gate=None):
    """Launches the kernel that stores one byte, behind `gate` if there is one. Gives its event."""
    commands = immediate_list(ASYNCHRONOUS)
    waits = (0, None) if gate is None else (1, byref(gate))
    kernel, done = store_kernel(block, offset), new_event()
    assert ze.zeCommandListAppendLaunchKernel(commands, kernel, ONE_GROUP, done, *waits) == 0
    return done


def wait(event):
    assert ze.zeEventHostSynchronize(event, ctypes.c_uint64(-1)) == 0

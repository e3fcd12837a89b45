"""The program behind each example that shows app.c, by the example's page and heading.

Each body becomes a branch of main in app.c, and uses programs/example.h. A branch ends with _exit, so that
its blocks are not reported as leaks, unless the body returns.
"""

from dataclasses import dataclass

FULL = "zemem run --simulate --check=full"
BASIC = "zemem run --simulate"
TGLLP = "zemem run --simulate=tgllp"
PVC = "zemem run --simulate=pvc"


@dataclass(frozen=True)
class Program:
    command: str  # for a shell, up to the "--"
    body: str


OVER_MAX_ALLOC = Program(TGLLP, "DEVICE(4 * GiB);")
OVERCOMMIT = Program(
    PVC,
    """DEVICE(14 * GiB);
    DEVICE(14 * GiB);""",
)
MANY_LISTS = "for (int i = 0; i < 5000; ++i) LIST();"

PROGRAMS = {
    "findings.md#over-max-alloc": OVER_MAX_ALLOC,
    "findings.md#out-of-memory": Program(
        f"ZEMEM_SIM_TOTAL=8GiB ZEMEM_SIM_TELLS_SIZES=off {BASIC}",
        """for (int i = 0; i < 3; ++i) DEVICE(2 * GiB);
        DEVICE(1500 * MiB);
        DEVICE(GiB);""",
    ),
    "findings.md#device-lost": Program(
        f"ZEMEM_SIM_FAIL_FUNCTION=zeCommandQueueSynchronize ZEMEM_SIM_FAIL_RESULT=device-lost {BASIC}",
        """DEVICE(3 * GiB);
        ze_command_queue_handle_t queue = QUEUE();
        ze_command_list_handle_t list = LIST();
        zeCommandListClose(list);
        zeCommandQueueExecuteCommandLists(queue, 1, &list, NULL);
        zeCommandQueueSynchronize(queue, UINT64_MAX);""",
    ),
    "findings.md#no-peer-access": Program(
        f"ZEMEM_SIM_DEVICES=2 ZEMEM_SIM_PEER_ACCESS=off {BASIC}",
        """char* far = ALLOCATE(MiB, 0, 1);
        COPY(LIST(), DEVICE(MiB), far, MiB);""",
    ),
    "findings.md#alloc-failed": Program(
        f"CreateMultipleRootDevices=2 {TGLLP}",
        """zeContextCreateEx(driver, &context_desc, 1, devices, &context);
        ALLOCATE(4096, 0, 1);""",
    ),
    "findings.md#over-budget": Program(f"{PVC} --budget=90%", OVERCOMMIT.body),
    "findings.md#injected": Program(f"{BASIC} --fail-at=1", "DEVICE(256);"),
    "findings.md#pooled-export": Program(
        f"{TGLLP} --check=full",
        """char* block = DEVICE(256);
        zeMemGetIpcHandle(context, block, &(ze_ipc_mem_handle_t){0});""",
    ),
    "findings.md#bad-size": Program(FULL, "DEVICE(0);"),
    "findings.md#bad-alignment": Program(FULL, "ALLOCATE(64, 1000, 0);"),
    "findings.md#double-free": Program(
        FULL,
        """char* block = DEVICE(256);
        FREE(block);
        FREE(block);""",
    ),
    "findings.md#interior-free": Program(
        FULL,
        """char* block = DEVICE(256);
        FREE(block + 16);""",
    ),
    "findings.md#foreign-free": Program(FULL, "FREE(malloc(256));"),
    "findings.md#overlap": Program(
        f"ZEMEM_SIM_OVERLAP_AT=2 {BASIC}",
        """DEVICE(4 * MiB);
        DEVICE(MiB);""",
    ),
    "findings.md#out-of-bounds": Program(
        FULL,
        """char* block = DEVICE(256);
        COPY(LIST(), block, HOST(512), 257);""",
    ),
    "findings.md#use-after-free": Program(
        FULL,
        """char* block = DEVICE(256);
        ze_command_list_handle_t list = LIST();
        COPY(list, block, HOST(256), 256);
        zeCommandListClose(list);
        FREE(block);
        zeCommandQueueExecuteCommandLists(QUEUE(), 1, &list, NULL);""",
    ),
    "findings.md#freed-in-flight": Program(
        FULL,
        """ze_event_pool_desc_t pool_desc = {.flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE, .count = 1};
        ze_event_pool_handle_t pool;
        zeEventPoolCreate(context, &pool_desc, 0, NULL, &pool);
        ze_event_handle_t event = MAKE(ze_event_handle_t, zeEventCreate, pool, &(ze_event_desc_t){0});
        ze_command_list_handle_t list;
        zeCommandListCreateImmediate(context, devices[0], &queue_desc, &list);
        char* block = DEVICE(MiB);
        zeCommandListAppendMemoryCopy(list, block, HOST(MiB), MiB, NULL, 1, &event);
        FREE(block);""",
    ),
    "findings.md#copy-overlap": Program(
        FULL,
        """char* block = DEVICE(256);
        COPY(LIST(), block + 64, block, 128);""",
    ),
    "findings.md#overrun": Program(
        f"{FULL} --guard=off",
        """char* block = HOST(256);
        block[256] = 1;
        FREE(block);""",
    ),
    "findings.md#write-after-free": Program(
        f"{TGLLP} --check=full",
        """char* block = HOST(256);
        FREE(block);
        block[8] = 1;
        return 0;""",
    ),
    "findings.md#leak": Program(FULL, "for (int i = 0; i < 100; ++i) DEVICE(4096);\nreturn 0;"),
    "findings.md#leak/2": Program(
        BASIC,
        """ze_image_desc_t desc = {ZE_STRUCTURE_TYPE_IMAGE_DESC, .type = ZE_IMAGE_TYPE_2D, .width = 2048,
            .height = 2048, .depth = 1, .format.layout = ZE_IMAGE_FORMAT_LAYOUT_32};
        for (int i = 0; i < 10; ++i) MAKE(ze_image_handle_t, zeImageCreate, context, devices[0], &desc);
        return 0;""",
    ),
    "findings.md#object-leak": Program(BASIC, f"{MANY_LISTS}\nreturn 0;"),
    "findings.md#context-mismatch": Program(
        FULL,
        """char* block = DEVICE(256);
        zeMemFree(MAKE(ze_context_handle_t, zeContextCreate, driver, &context_desc), block);""",
    ),
    "findings.md#overcommit": OVERCOMMIT,
    "findings.md#small-offsets": Program(
        BASIC,
        """device_desc.pNext = &(ze_relaxed_allocation_limits_exp_desc_t){
            ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            .flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
        MODULE();
        DEVICE(5 * GiB);""",
    ),
    "findings.md#stale-argument": Program(
        FULL,
        """ze_kernel_desc_t desc = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "noop"};
        ze_kernel_handle_t kernel = MAKE(ze_kernel_handle_t, zeKernelCreate, MODULE(), &desc);
        char* block = DEVICE(256);
        zeKernelSetArgumentValue(kernel, 0, sizeof block, &block);
        FREE(block);
        zeCommandListAppendLaunchKernel(LIST(), kernel, &(ze_group_count_t){1, 1, 1}, NULL, 0, NULL);""",
    ),
    "findings.md#nothing-checked": Program(FULL, "return 0;"),
    "findings.md#peer-residency": Program(
        f"ZEMEM_SIM_DEVICES=2 {BASIC} --log-level=info",
        """char* block = DEVICE(MiB);
        zeContextMakeMemoryResident(context, devices[1], block, MiB);""",
    ),
    "findings.md#freed-while-exported": Program(
        f"{BASIC} --log-level=info",
        """char* block = DEVICE(MiB);
        zeMemGetIpcHandle(context, block, &(ze_ipc_mem_handle_t){0});
        FREE(block);""",
    ),
    "troubleshooting.md#my-allocation-fails": OVER_MAX_ALLOC,
    "troubleshooting.md#my-allocation-fails/2": Program(f"ulimit -v 1500000; {TGLLP}", "DEVICE(2 * GiB);"),
    "troubleshooting.md#my-allocation-fails/3": Program(
        BASIC,
        """ze_physical_mem_desc_t desc = {ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, .size = GiB};
        ze_physical_mem_handle_t memory;
        while (zePhysicalMemCreate(context, devices[0], &desc, &memory) == ZE_RESULT_SUCCESS) continue;""",
    ),
    "troubleshooting.md#my-allocation-fails/4": Program(
        f"ZEMEM_SIM_TOTAL=1GiB {BASIC}", f"{MANY_LISTS}\nDEVICE(GiB - MiB);"
    ),
    "troubleshooting.md#another-call-is-out-of-memory-or-malloc_device-gives-null": Program(
        f"ZEMEM_SIM_TOTAL=3200MiB ZEMEM_SIM_FAIL_FUNCTION=zeContextMakeMemoryResident {BASIC}",
        """char* block = DEVICE(3 * GiB);
        zeContextMakeMemoryResident(context, devices[0], block, 3 * GiB);""",
    ),
    "troubleshooting.md#another-process-holds-the-device": Program(
        f"ZES_ENABLE_SYSMAN=1 ZEMEM_SIM_OTHER_PROCESSES=4242:14GiB {BASIC}", "DEVICE(3 * GiB);"
    ),
    "troubleshooting.md#the-machine-hangs-or-the-device-is-lost": OVERCOMMIT,
}


def source():
    """The text of app.c, which runs the body that its argument names."""
    branches = (
        f'if (strcmp(argv[1], "{name}") == 0) {{\n{program.body}\n_exit(0);\n}}\n'
        for name, program in PROGRAMS.items()
    )
    opening = '#include "example.h"\nint main(int argc, char** argv) {\nstart();\n'
    return opening + "".join(branches) + "abort();\n}\n"

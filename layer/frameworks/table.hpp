// One row for each runtime and framework. To add one, write its row and list it in `all`.
#pragma once

#include <array>

#include "framework.hpp"

namespace zemem::frameworks {

using enum Framework::Kind;

// clang-format off

inline constexpr std::string_view check_own_views =
    "Check the shape and strides of any view that you built yourself. If there is none, the fault is in {}.";
inline constexpr std::string_view check_own_tensors =
    "Check the shapes of any tensor or view that you built yourself. If there is none, the fault is in {}.";
inline constexpr std::string_view keep_owner_alive =
    "Keep an array alive until the work on any view that you built from its address has ended. If there is none, "
    "the fault is in {} or below it.";
inline constexpr std::string_view check_maps =
    "Check that each map clause, or the size given to omp_target_alloc, covers every index that the region uses.";

// oneMKL refuses a device with no version, and a real GPU's version makes the libraries choose native code.
// With this version oneMKL falls back to SPIR-V, and SYCL and oneDNN see an architecture that they do not
// know.
inline constexpr IpVersion usual_ip_version{9, 0, 0};

// Advice for users of a Python package, who can neither free a block nor rebuild a kernel.
inline constexpr AdviceList advice_for_packages{
    {Mistake::librarys_kernel, check_own_views},
    {Mistake::bad_copy, check_own_views},
    {Mistake::overrun, check_own_views},
    {Mistake::unset_read,
     "Give the array its values first, or make it with zeros in place of empty. If you did, the fault is in {}."},
    {Mistake::early_host_access,
     "If your own code reads the array's memory directly, wait for its queue first. If not, the fault is in {}."},
    {Mistake::stale_use, keep_owner_alive},
    {Mistake::early_free, keep_owner_alive},
    {Mistake::leak,
     "Python frees its objects at exit, so {} or an extension has lost this one. Report it there, and suppress "
     "it until it is fixed."},
    {Mistake::any_other_misuse,
     "{} makes this call for you, so the fault is in it or below it. Report it there, and suppress it until it "
     "is fixed."}};

inline constexpr Framework sycl{
    .name = "SYCL",
    .kind = runtime,
    .libraries = {"libsycl", "libxpti"},
    .sources = {"/include/sycl/"},
    .namespaces = {"sycl::"},
    .runs_users_kernels = true,
    .pool = {
        .hides = "leaks, overruns and bad frees of blocks up to 4 MiB",
        // The pool stays on, with room for nothing and a largest block of 0 bytes. Turning it off would break
        // async_malloc.
        .switches = {{{"UR_L0_USM_ALLOCATOR", "1;0;0"},
                      {"SYCL_PI_LEVEL_ZERO_USM_ALLOCATOR", "UR_L0_DISABLE_USM_ALLOCATOR",
                       "SYCL_PI_LEVEL_ZERO_DISABLE_USM_ALLOCATOR"}}},
        .is_off_with = {{"UR_L0_DISABLE_USM_ALLOCATOR"}, {"SYCL_PI_LEVEL_ZERO_DISABLE_USM_ALLOCATOR"}},
        // UMF gets a slab for one of its buckets, and passes a block that is too large straight on.
        .slab_calls = {"bucket_", "Bucket::", "create_slab"},
        .smallest_slab = 64 << 10,
        .largest_slab = 4 << 20},
    // Each of UMF's providers allocates one byte when it is made, or when it is first asked for its page size.
    .probes = {.calls = {"umfMemoryProviderCreate", "umfMemoryProviderGetMinPageSize", "urContextCreate"},
               .size = 1},
    .cached = {.calls = {"async_malloc", "AllocExp"},
               .reason = "SYCL keeps a block after async_free until its queue's next wait"},
    .caches_objects = true,
    .fill_kernels = {"7handler4fill", "__usmfill"},
    .late_launch_calls = {"::waitForEvent", "::NotifyHostTaskCompletion", "::releaseHostAccessor"},
    .buffer_free_calls = {"urMemRelease"},
    .users_free_calls = {"urUSMFree"},
    .needs = {"zeDeviceGetRootDevice", "1.20.6"},
    .other_back_ends = {"libur_adapter_opencl", "libur_adapter_native_cpu", "libur_adapter_cuda",
                        "libur_adapter_hip", "libpi_"},
    .immediate_lists = {"UR_L0_USE_IMMEDIATE_COMMANDLISTS", "1"},
    .advice = {
        // SYCL allocates a buffer's memory when a command first needs it.
        {Mistake::leak,
         "Destroy the sycl::buffer or image that this command uses: its memory goes with its last copy.",
         {"urMem", "urEnqueueMem", "urKernelSetArgMemObj", "urEnqueueKernelLaunch"}},
        {Mistake::leak, "Free each block with async_free.", {"urEnqueueUSM"}},
        {Mistake::leak, "Free each block with sycl::free; the end of its queue or context does not."},
        {Mistake::interior_free, "Give sycl::free the pointer that the allocation gave."},
        {Mistake::foreign_free,
         "Give sycl::free only what sycl::malloc_device, malloc_host or malloc_shared gave, and only once."},
        {Mistake::wrong_context, "Use a queue of the sycl::context that the block was allocated in."},
        {Mistake::bad_copy,
         "Check the size and the offset: queue::memcpy and memset count bytes, and copy and fill count "
         "elements."},
        {Mistake::unordered_commands,
         "Nothing orders the two. Pass the earlier command's event to depends_on, or use one in-order queue."},
        {Mistake::early_host_access, "Call wait() on the queue or on the command's event first."},
        {Mistake::short_lived_source,
         "queue::memcpy and copy only start the copy: call wait() before its source changes or goes out of scope."},
        {Mistake::early_free,
         "sycl::free does not wait: call wait() on the queue or on the command's event first."}}};

// The libraries below SYCL. Newer versions have them inside libsycl.
inline constexpr Framework unified_runtime{
    .name = "Unified Runtime",
    .part_of = &sycl,
    .libraries = {"libur_", "libpi_level_zero", "libpi_unified"}};
inline constexpr Framework umf{.name = "UMF", .part_of = &sycl, .libraries = {"libumf"}};

inline constexpr Framework openmp{
    .name = "OpenMP",
    .kind = runtime,
    .libraries = {"libomptarget", "libiomp5", "libomp.so", "libgomp"},
    .calls = {{"__tgt_target_data_begin", "omp target data or enter data"},
              {"__tgt_target_data_end", "omp target data or exit data"},
              {"__tgt_target_data_update", "omp target update"},
              {"__tgt_target", "omp target"}},
    .runs_users_kernels = true,
    .kernels_with_biased_pointers = {"__omp_offloading"},  // for map(a[n:m])
    .pool = {
        .hides = "leaks, overruns and uses after free",
        .switches = {{{"LIBOMPTARGET_LEVEL_ZERO_MEMORY_POOL", "0"}, {"LIBOMPTARGET_LEVEL0_MEMORY_POOL"}},
                     {{"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0"}}},
        // The lower of OpenMP's two pools is recognised by the probe that it allocates at its start. Its
        // slabs cannot be used for that, since they look like those of the reduction pools, which are always
        // on and hold none of the program's blocks.
        .slab_calls = {"MemoryManagerTy::", "MemPoolTy::MemPoolTy", "MemPoolTy::init"},
        .smallest_slab = 64 << 10,
        .largest_slab = 4 << 20},
    .probes = {.calls = {"MemPoolTy::MemPoolTy", "MemPoolTy::init"}, .size = 8},
    // The slabs of the reduction pools, the data for each module, and the staging buffer for copies.
    .kept = {.calls = {"MemPoolTy::alloc", "::initProgramData", "StagingBuffer"}},
    .caches_objects = true,
    .advice = {
        {Mistake::leak, "Free each block with omp_target_free.", {"omp_target_alloc", "llvm_omp_target_alloc"}},
        {Mistake::leak, "End the mapping with 'target exit data' and map(from:) or map(delete:).", {"__tgt_"}},
        {Mistake::leak, "Free each block with omp_free or omp_target_free."},
        {Mistake::bad_copy,
         "Check the array section against the one that was mapped. omp_target_memcpy counts bytes."},
        {Mistake::users_kernel, check_maps},
        {Mistake::overrun, check_maps},
        {Mistake::unordered_commands, "Nothing orders the two. Give both a depend clause, or put a taskwait between them."},
        {Mistake::early_host_access, "Wait for the 'nowait' region first, with taskwait or a depend clause."},
        {Mistake::short_lived_source, "Wait for the 'nowait' construct, with taskwait, before its data changes."},
        {Mistake::early_free, "Wait for the 'nowait' region, with taskwait or a depend clause, before the free."},
        {Mistake::stale_use, "Call omp_target_free, or end the mapping, after the last region that uses it."}}};

inline constexpr Framework kokkos{
    .name = "Kokkos",
    .kind = library,
    .libraries = {"libkokkos"},
    .sources = {"/Kokkos_", "/include/desul/"},
    .namespaces = {"Kokkos::", "desul::"},
    .checkout_folders = {"/core/src/"},
    .kernel_namespaces = {"Kokkos::"},
    .runs_users_kernels = true,
    .header = {128, "View"},
    .advice = {
        {Mistake::leak, "Let every copy of the View go before Kokkos::finalize, and kokkos_free what "
                        "kokkos_malloc gave."},
        {Mistake::users_kernel, "Check the policy's range and the indices against the View's extents."},
        {Mistake::overrun, "Check the policy's range and the indices against the View's extents."},
        {Mistake::librarys_kernel, "Check the extents of any View that you made from a pointer."},
        {Mistake::bad_copy, "Check the extents of any View that you made from a pointer."},
        {Mistake::unordered_commands, "Nothing orders the two. Use one execution space instance, or call fence between them."},
        {Mistake::early_host_access, "Call Kokkos::fence before the host uses the View."},
        {Mistake::early_free, "Call Kokkos::fence before the View's last copy goes."},
        {Mistake::stale_use, "Keep the View alive while a pointer or an unmanaged View refers to its data."}}};

inline constexpr Framework onemkl{
    .name = "oneMKL",
    .kind = library,
    .libraries = {"libmkl_", "libonemkl", "libonemath"},
    .sources = {"/include/oneapi/mkl", "/include/oneapi/math"},
    .namespaces = {"oneapi::mkl::", "oneapi::math::"},
    .kernel_namespaces = {"oneapi::mkl::"},
    .has_kernels_for_hardware = true,
    .read_ahead = 4096,
    .opencl_builder_mark = "N6oneapi3mkl",
    .advice = {{Mistake::librarys_kernel,
                "Check the sizes, strides and leading dimensions that you passed. If they are right, the fault "
                "is in {}."}}};

inline constexpr Framework onednn{
    .name = "oneDNN",
    .kind = library,
    .libraries = {"libdnnl"},
    .sources = {"/include/oneapi/dnnl/"},
    .namespaces = {"dnnl::"},
    .checkout_folders = {"/src/common/"},
    .kernel_namespaces = {"dnnl::"},
    .has_kernels_for_hardware = true,
    .opencl_builder_mark = "N4dnnl4impl",
    .advice = {{Mistake::librarys_kernel,
                "Check that each buffer is as large as its memory descriptor's get_size(). If it is, the fault "
                "is in {}."}}};

// dpnp and dpctl are recognised only as installed packages, so that whoever runs them from a checkout sees
// their frames.
inline constexpr Framework dpnp{
    .name = "dpnp",
    .kind = library,
    .packages = {"dpnp"},
    .kernel_namespaces = {"dpnp::"},
    .kernels_that_overrun_local_memory = {"masked_extract"},
    .advice = advice_for_packages};
inline constexpr Framework dpctl{
    .name = "dpctl",
    .kind = library,
    .packages = {"dpctl"},
    .kernel_namespaces = {"dpctl::"},
    .kernels_that_overrun_local_memory = {"masked_extract"},
    .runs_users_kernels = true,
    // dpctl4pybind11.hpp gives each extension module a default object of one byte. Arrays come from _usmarray.
    .kept = {.calls = {"DPCTLmalloc_host"}, .size = 1, .entered_library = "_memory.", .except_from = {"_usmarray."}},
    .advice = advice_for_packages};

inline constexpr Framework jax{
    .name = "JAX",
    .kind = library,
    .libraries = {"xla_oneapi_plugin", "libjax_common"},
    .packages = {"jax", "jaxlib", "jax_plugins", "jax_oneapi_plugin"},
    .pool = {
        .hides = "leaks and overruns of its arrays",
        .remedy = "XLA_PYTHON_CLIENT_ALLOCATOR=platform shows them, but its plugin may then free too early",
        .is_off_with = {{"XLA_PYTHON_CLIENT_ALLOCATOR", "platform"}},
        .slab_calls = {"BFCAllocator::Extend"},
        .retries = true},
    .caches_objects = true,  // a module and its kernels for each function that it has compiled
    .ip_version = IpVersion{},  // it refuses every program on a GPU as old as the usual version
    .advice = advice_for_packages};
inline constexpr Framework xla{
    .name = "XLA",
    .kind = library,
    .libraries = {"libxla", "pjrt_plugin_xpu"},
    .namespaces = {"xla::", "tsl::", "stream_executor::", "pjrt::"},
    .checkout_folders = {"/xla/stream_executor/"}};

inline constexpr Framework llama_cpp{
    .name = "llama.cpp",
    .kind = library,
    .libraries = {"libggml", "libllama"},
    .sources = {"/ggml/src/"},
    .namespaces = {"ggml_"},
    .checkout_folders = {"/ggml/src/"},
    .pool = {
        .hides = "overruns among the tensors and scratch blocks that take turns in one buffer",
        .remedy = "it has no switch",
        .slab_calls = {"buffer_type_alloc_buffer", "ggml_backend_buft_alloc_buffer", "ggml_sycl_pool_"}},
    .purposes = {{"weights", {"::load_tensors", "llm_load_tensors", "llama_adapter_lora_init"}},
                 {"KV cache", {"llama_kv_cache", "llama_memory_recurrent::"}},
                 {"compute buffers", {"ggml_gallocr_"}},
                 {"scratch memory", {"ggml_sycl_pool_"}},
                 {"output buffer", {"output_reserve"}}},
    .how_to_use_less = "Put fewer layers on the device (-ngl), or use a shorter context (-c), a smaller batch (-ub) or "
                       "a smaller quantization.",
    .advice = {{Mistake::librarys_kernel, check_own_tensors}, {Mistake::bad_copy, check_own_tensors}}};

inline constexpr Framework pytorch{
    .name = "PyTorch",
    .kind = library,
    .libraries = {"libc10", "libtorch.so", "libtorch_", "libtorch-xpu"},
    .packages = {"torch"},
    .sources = {"/include/c10/", "/include/ATen/"},
    .namespaces = {"c10::"},
    .checkout_folders = {"/c10/"},
    .kernel_namespaces = {"at::native::"},
    .pool = {
        .hides = "leaks and overruns of its tensors",
        .remedy = "it has no switch, so only whole segments are checked",
        // Every tensor's memory comes through one of its caching allocators.
        .slab_calls = {"XPUCachingAllocator", "CachingHostAllocator", "XPUAllocator"},
        .retries = true},
    .advice = advice_for_packages};

inline constexpr Framework pytest{
    .name = "pytest",
    .kind = test_runner,
    .packages = {"pytest", "_pytest", "pluggy", "xdist", "execnet"}};
// Its assert_raises calls what the test gives it, so it is not to blame for that call.
inline constexpr Framework numpy_testing{.name = "NumPy", .packages = {"numpy/testing"}};
inline constexpr Framework googletest{
    .name = "GoogleTest",
    .kind = test_runner,
    .libraries = {"libgtest", "libgmock"},
    .sources = {"/include/gtest/", "/googletest/src/"},
    .namespaces = {"testing::", "RUN_ALL_TESTS"}};
inline constexpr Framework catch2{
    .name = "Catch2",
    .kind = test_runner,
    .libraries = {"libCatch2"},
    .sources = {"/catch2/", "/catch.hpp", "/catch_amalgamated."},
    .namespaces = {"Catch::"}};
inline constexpr Framework doctest{
    .name = "doctest", .kind = test_runner, .sources = {"/doctest.h"}, .namespaces = {"doctest::"}};

// Its executable and its standard library are known by their paths.
inline constexpr Framework python{.name = "Python", .sources = {"/lib-dynload/"}};
// Only Cython's helpers and wrappers are folded. The functions that it generates from the user's code are
// shown.
inline constexpr Framework cython{.name = "Cython", .generated = {"__Pyx_", "__pyx_pw_", "__pyx_tp_", "__pyx_specialmethod_"}};
inline constexpr Framework pybind11{
    .name = "pybind11", .sources = {"/include/pybind11/"}, .namespaces = {"pybind11::"}};
inline constexpr Framework nanobind{.name = "nanobind", .sources = {"/nanobind/"}, .namespaces = {"nanobind::"}};
inline constexpr Framework libffi{.name = "libffi", .libraries = {"libffi", "_cffi_backend"}};
inline constexpr Framework cxx_library{
    .name = "the C++ library", .libraries = {"libstdc++", "libc++"}, .sources = {"/include/c++/"}, .namespaces = {"std::"}};
inline constexpr Framework c_library{.name = "the C library", .libraries = {"libc.so", "libpthread", "ld-linux"}};

// These two are the fallbacks for everything that has no row. Their frames are named after the package or the
// file.
inline constexpr Framework other_package{.kind = library, .runs_users_kernels = true, .advice = advice_for_packages};
inline constexpr Framework stripped_library{.kind = runtime, .runs_users_kernels = true};

inline constexpr std::array all{
    &sycl, &unified_runtime, &umf, &openmp, &kokkos, &onemkl, &onednn, &dpnp, &dpctl, &jax, &xla, &llama_cpp,
    &pytorch, &pytest, &numpy_testing, &googletest, &catch2, &doctest, &python, &cython, &pybind11, &nanobind,
    &libffi, &cxx_library, &c_library};

// clang-format on

}  // namespace zemem::frameworks

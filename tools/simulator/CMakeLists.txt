# The zemem command uses this too.
add_library(zemem_engine_search STATIC kernels/engine_search.cpp)
target_link_libraries(zemem_engine_search PUBLIC zemem_support)

if(NOT ZEMEM_SIMULATOR)
  return()
endif()
include_directories(SYSTEM ${OPENCL_INCLUDE_DIR} ${SPIRV_INCLUDE_DIR})

# The tests fuzz this without an engine.
add_library(zemem_instrument STATIC instrument/accesses.cpp instrument/bounds.cpp instrument/bounds_proof.cpp
  instrument/builder.cpp instrument/footprints.cpp instrument/ranges.cpp
  instrument/control_flow.cpp instrument/debug_info.cpp instrument/inline.cpp instrument/interface.cpp
  instrument/item_ids.cpp instrument/library_calls.cpp
  instrument/link.cpp instrument/lock_step.cpp instrument/module.cpp
  instrument/operands.cpp instrument/pipeline.cpp instrument/pointers.cpp instrument/promote.cpp
  instrument/provenance.cpp instrument/reader.cpp instrument/repairs.cpp instrument/schedule.cpp
  instrument/group_choice.cpp instrument/memory_spaces.cpp instrument/races.cpp instrument/shadow_access.cpp
  instrument/taint_flow.cpp instrument/uniformity.cpp instrument/unset_reads.cpp
  instrument/unsupported.cpp instrument/writer.cpp)
target_link_libraries(zemem_instrument PUBLIC zemem_support level_zero_headers)

# The tests use this without an engine.
add_library(zemem_build_cache STATIC kernels/build_cache.cpp)
target_link_libraries(zemem_build_cache PUBLIC zemem_support)

# The tests hold these to plain models.
add_library(zemem_shadow STATIC kernels/local_races.cpp memory/arena.cpp memory/unset_bytes.cpp)
target_link_libraries(zemem_shadow PUBLIC zemem_support)

add_library(zemem_simulator MODULE config.cpp devices.cpp driver.cpp getters.cpp identity.cpp injection.cpp
  callers.cpp refusals.cpp state.cpp
  opencl_device/devices.cpp opencl_device/front_end.cpp opencl_device/layer.cpp opencl_device/programs.cpp
  memory/allocations.cpp memory/heap.cpp memory/images.cpp memory/mapping_allowance.cpp
  memory/host_watch.cpp memory/protection.cpp memory/sharing.cpp memory/usm_pools.cpp memory/virtual_memory.cpp
  work/events.cpp work/execute.cpp work/lists.cpp work/queues.cpp work/scheduler.cpp
  kernels/build.cpp kernels/footprint_maps.cpp kernels/kernel_services.cpp kernels/lighter_builds.cpp
  kernels/launch_findings.cpp kernels/shadow_checks.cpp
  kernels/builtins.cpp kernels/checked_launch.cpp kernels/collectives.cpp kernels/compiled_kernel.cpp
  kernels/compiler.cpp kernels/compiler_channel.cpp kernels/compiler_pool.cpp kernels/engine.cpp
  kernels/engine_identity.cpp kernels/engine_kernel.cpp kernels/group_scheduler.cpp kernels/kernels.cpp
  kernels/modules.cpp kernels/native_binary.cpp kernels/opencl.cpp kernels/pointer_origins.cpp kernels/program.cpp
  faults/guard_functions.cpp faults/interrupted_thread.cpp faults/running_kernel.cpp faults/signal_chain.cpp
  faults/watch.cpp)
target_link_libraries(zemem_simulator PRIVATE zemem_api zemem_build_cache zemem_engine_search zemem_frameworks
  zemem_instrument zemem_shadow Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(zemem_simulator PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-z,nodelete)
install(TARGETS zemem_simulator LIBRARY DESTINATION ${ZEMEM_PRIVATE_LIBDIR})

# An engine may need a newer C++ library than the system's. It can load its own only into a process that has
# none yet, so this program keeps a private copy, and no sanitizer's runtime may bring one in.
add_executable(zemem-compile kernels/compiler_channel.cpp kernels/compiler_main.cpp kernels/compiler_worker.cpp
  kernels/known_answers.cpp kernels/opencl.cpp kernels/opencl_clang.cpp)
target_compile_options(zemem-compile PRIVATE -fno-sanitize=all)
target_link_options(zemem-compile PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
target_include_directories(zemem-compile PRIVATE ${PROJECT_SOURCE_DIR}/layer)
target_link_libraries(zemem-compile PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(zemem-compile PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(zemem_simulator zemem-compile)
install(TARGETS zemem-compile RUNTIME DESTINATION ${ZEMEM_PRIVATE_LIBDIR})

add_library(zemem_support STATIC support/lasting_memory.cpp support/lock.cpp support/roomy_stack.cpp support/text.cpp
  support/units.cpp)
target_include_directories(zemem_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(zemem_support PUBLIC ZEMEM_VERSION="${PROJECT_VERSION}")
# Header-only and hidden, so that it never meets an application's own copy.
target_link_libraries(zemem_support PUBLIC fmt::fmt-header-only)

add_library(zemem_settings STATIC settings/environment.cpp settings/settings.cpp report/suppressions.cpp)
target_link_libraries(zemem_settings PUBLIC zemem_support)

# All but the hooks, so that the unit tests can link it too.
add_library(zemem_core STATIC
  report/findings.cpp report/json_text.cpp report/log.cpp report/output_file.cpp report/stack_depot.cpp
  report/symbolizer.cpp report/timeline.cpp
  driver/accounts.cpp driver/devices.cpp driver/gate.cpp driver/work.cpp
  pool/arena.cpp pool/pool.cpp pool/pool_set.cpp pool/slab.cpp pool/slab_store.cpp pool/thread_cache.cpp
  pool/thread_state.cpp pool/threads.cpp
  limits/diagnosis.cpp limits/host_memory.cpp limits/relaxed.cpp limits/small_offsets.cpp
  check/block.cpp check/block_access.cpp check/call_errors.cpp check/census.cpp check/command_check.cpp
  check/copier.cpp check/leaks.cpp check/ledger.cpp check/list_history.cpp check/poison.cpp)
target_compile_definitions(zemem_core PRIVATE SPDLOG_PREVENT_CHILD_FD SPDLOG_NO_TLS SPDLOG_DISABLE_DEFAULT_LOGGER)
# libunwind has its own _Unwind_* functions; naming libgcc_s first keeps exceptions away from them.
target_link_libraries(zemem_core
  PUBLIC zemem_settings level_zero_headers Threads::Threads
  PRIVATE gcc_s PkgConfig::LIBUNWIND PkgConfig::LIBDW nlohmann_json::nlohmann_json)
# spdlog's own header-only target would bring in the shared fmt.
target_include_directories(zemem_core SYSTEM PRIVATE $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(zemem_core PRIVATE SPDLOG_FMT_EXTERNAL)

add_library(zemem_layer MODULE
  intercept/allocate.cpp intercept/block_calls.cpp intercept/block_extras.cpp intercept/context_hooks.cpp
  intercept/copy_hooks.cpp intercept/driver_hooks.cpp intercept/drivers.cpp intercept/extensions.cpp
  intercept/free.cpp intercept/hooks.cpp intercept/image_hooks.cpp intercept/kernel_hooks.cpp
  intercept/layer.cpp intercept/list_hooks.cpp intercept/mem_hooks.cpp intercept/observe.cpp
  intercept/process_life.cpp intercept/public_api.cpp intercept/reclaim.cpp intercept/report_writer.cpp
  intercept/take_snapshot.cpp)
target_compile_definitions(zemem_layer PRIVATE
  ZEMEM_VERSION_NUMBERS=${PROJECT_VERSION_MAJOR},${PROJECT_VERSION_MINOR},${PROJECT_VERSION_PATCH})
target_link_libraries(zemem_layer PRIVATE zemem_core zemem_header ${CMAKE_DL_LIBS})
# Applications bring their own libstdc++, which may be older than the compiler's.
target_link_options(zemem_layer PRIVATE -static-libstdc++
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/intercept/exports.map,-z,nodelete,-z,defs)
# Every file includes the same heavy headers, so one unit for each target builds five times faster.
set_target_properties(zemem_core zemem_layer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(report/json_text.cpp report/log.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                                         COMPILE_OPTIONS -O1)
install(TARGETS zemem_layer LIBRARY DESTINATION ${ZEMEM_PRIVATE_LIBDIR})

add_subdirectory(loader)

# zemem_folder(NAME [USES folder...]): makes the folder NAME the library zemem_NAME. Each folder's headers are
# reached through a link of its own in the build tree, so an #include of a folder that is not in USES, or used
# by one of those, does not compile.
function(zemem_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(zemem_${name} STATIC ${sources})
  set(headers ${CMAKE_CURRENT_BINARY_DIR}/headers/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${headers}/${name} SYMBOLIC)
  target_include_directories(zemem_${name} PUBLIC ${headers})
  list(TRANSFORM folder_USES PREPEND zemem_)
  target_link_libraries(zemem_${name} PUBLIC ${folder_USES})
endfunction()

zemem_folder(support)
target_compile_definitions(zemem_support PUBLIC ZEMEM_VERSION="${PROJECT_VERSION}")
# Header-only and hidden, so that it never meets an application's own copy.
target_link_libraries(zemem_support PUBLIC fmt::fmt-header-only Threads::Threads)

zemem_folder(settings USES support)

zemem_folder(format USES support)
target_link_libraries(zemem_format PUBLIC nlohmann_json::nlohmann_json)

zemem_folder(diagnostics USES format settings)
target_compile_definitions(zemem_diagnostics PRIVATE
  SPDLOG_PREVENT_CHILD_FD SPDLOG_NO_TLS SPDLOG_DISABLE_DEFAULT_LOGGER SPDLOG_FMT_EXTERNAL)
# libunwind has its own _Unwind_* functions; naming libgcc_s first keeps exceptions away from them.
target_link_libraries(zemem_diagnostics PRIVATE gcc_s PkgConfig::LIBUNWIND PkgConfig::LIBDW)
# spdlog's own header-only target would bring in the shared fmt.
target_include_directories(zemem_diagnostics SYSTEM PRIVATE
  $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)

# All but the hooks, so that the unit tests can link it too.
file(GLOB core_sources CONFIGURE_DEPENDS telemetry/*.cpp driver/*.cpp pool/*.cpp limits/*.cpp check/*.cpp)
add_library(zemem_core STATIC ${core_sources})
target_include_directories(zemem_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(zemem_core PUBLIC zemem_diagnostics level_zero_headers)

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
set_source_files_properties(format/json_text.cpp diagnostics/log.cpp PROPERTIES COMPILE_OPTIONS -O1)
install(TARGETS zemem_layer LIBRARY DESTINATION ${ZEMEM_PRIVATE_LIBDIR})

add_subdirectory(loader)

# zemem_folder(NAME [USES folder...]): makes the folder NAME the library zemem_NAME. Each folder's headers are
# reached through a link of its own in the build tree, so an #include of a folder that is not in USES, or used
# by one of those, does not compile.
function(zemem_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(sources)
    add_library(zemem_${name} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(zemem_${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  set(headers ${CMAKE_CURRENT_BINARY_DIR}/headers/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${headers}/${name} SYMBOLIC)
  target_include_directories(zemem_${name} ${scope} ${headers})
  list(TRANSFORM folder_USES PREPEND zemem_)
  target_link_libraries(zemem_${name} ${scope} ${folder_USES})
endfunction()

zemem_folder(support)
target_compile_definitions(zemem_support PUBLIC ZEMEM_VERSION="${PROJECT_VERSION}"
  ZEMEM_VERSION_NUMBERS=${PROJECT_VERSION_MAJOR},${PROJECT_VERSION_MINOR},${PROJECT_VERSION_PATCH})
# The shared library of fmt could clash with an application's own copy.
target_link_libraries(zemem_support PUBLIC fmt::fmt-header-only Threads::Threads)

zemem_folder(settings USES support)

zemem_folder(frameworks)

zemem_folder(format USES support frameworks)
target_link_libraries(zemem_format PUBLIC nlohmann_json::nlohmann_json)

zemem_folder(diagnostics USES format settings)
target_compile_definitions(zemem_diagnostics PRIVATE
  SPDLOG_PREVENT_CHILD_FD SPDLOG_NO_TLS SPDLOG_DISABLE_DEFAULT_LOGGER SPDLOG_FMT_EXTERNAL)
# libunwind has its own _Unwind_* functions; naming libgcc_s first keeps exceptions away from them.
target_link_libraries(zemem_diagnostics PRIVATE gcc_s PkgConfig::LIBUNWIND PkgConfig::LIBDW)
# spdlog's own header-only target would bring in the shared fmt.
target_include_directories(zemem_diagnostics SYSTEM PRIVATE
  $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)

set_source_files_properties(format/json_text.cpp diagnostics/log.cpp PROPERTIES COMPILE_OPTIONS -O1)

zemem_folder(api)
target_link_libraries(zemem_api INTERFACE level_zero_headers)

zemem_folder(provider USES api diagnostics)
zemem_folder(work USES provider)
zemem_folder(heap USES work)
zemem_folder(sanitizer USES heap)
zemem_folder(telemetry USES sanitizer)
# Before glibc 2.34 the timers are in a library of their own.
target_link_libraries(zemem_telemetry PRIVATE rt)

zemem_folder(runtime USES telemetry)
target_link_libraries(zemem_runtime PUBLIC zemem_header ${CMAKE_DL_LIBS})

zemem_folder(hooks USES runtime)

add_library(zemem_layer MODULE $<TARGET_OBJECTS:zemem_hooks>)
target_link_libraries(zemem_layer PRIVATE zemem_runtime)
# Applications bring their own libstdc++, which may be older than the compiler's.
target_link_options(zemem_layer PRIVATE -static-libstdc++
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hooks/exports.map,-z,nodelete,-z,defs)

install(TARGETS zemem_layer LIBRARY DESTINATION ${ZEMEM_PRIVATE_LIBDIR})

add_subdirectory(loader)

add_library(zemem_base STATIC base/text.cpp base/units.cpp)
target_include_directories(zemem_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(zemem_base PUBLIC ZEMEM_VERSION="${PROJECT_VERSION}")
# Header-only and hidden, so that it never meets an application's own copy.
target_link_libraries(zemem_base PUBLIC fmt::fmt-header-only)

add_library(zemem_settings STATIC settings/environment.cpp settings/settings.cpp report/suppressions.cpp)
target_link_libraries(zemem_settings PUBLIC zemem_base)

add_subdirectory(dispatch)
add_subdirectory(simulator)
add_subdirectory(cli)

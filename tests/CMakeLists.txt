find_package(GTest REQUIRED)
include(GoogleTest)
include(discover_tests.cmake)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# Tests assert the source lines in findings, and unoptimised code compiles several times faster.
add_compile_options(-O0 -g1)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(report)
add_subdirectory(e2e)
add_subdirectory(kernels)

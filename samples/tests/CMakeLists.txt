find_package(GTest REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_compile_options(-O0)

add_library(zemem_lossy_layer MODULE lossy_layer.cpp)
target_link_libraries(zemem_lossy_layer PRIVATE level_zero_headers)

add_executable(sample_tests samples_test.cpp)
target_include_directories(sample_tests PRIVATE .. ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(sample_tests PRIVATE zemem_test_support GTest::gmock nlohmann_json::nlohmann_json)
add_dependencies(sample_tests zemem_lossy_layer levelZeroAlloc manySmallBuffers leak askTheLayer)
gtest_discover_tests(sample_tests TEST_PREFIX samples. DISCOVERY_MODE PRE_TEST)

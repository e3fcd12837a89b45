# Findings should show each sample's own lines, and none of them is hot.
add_compile_options(-O0 -g)

add_library(zemem_sample_gpu STATIC common/gpu.cpp)
target_include_directories(zemem_sample_gpu PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(zemem_sample_gpu PUBLIC zemem_support level_zero_loader)
# For the names of results, which are in a header alone.
target_include_directories(zemem_sample_gpu PUBLIC ${PROJECT_SOURCE_DIR}/layer)

add_executable(levelZeroAlloc probe/block.cpp probe/main.cpp probe/probe.cpp)
target_link_libraries(levelZeroAlloc PRIVATE zemem_sample_gpu CLI11::CLI11 nlohmann_json::nlohmann_json)
# Lines are enough, and the flag parser's types would take megabytes.
target_compile_options(levelZeroAlloc PRIVATE -g1)
install(TARGETS levelZeroAlloc RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/samples)

add_executable(manySmallBuffers many_small_buffers.cpp)
target_link_libraries(manySmallBuffers PRIVATE zemem_sample_gpu)

add_executable(leak leak.cpp)
target_link_libraries(leak PRIVATE zemem_sample_gpu)

add_executable(askTheLayer ask_the_layer.c)
target_link_libraries(askTheLayer PRIVATE zemem_header level_zero_loader)

if(ZEMEM_SYCL_PREFIX)
  zemem_sycl_program(sycl_sample sycl/usm_and_buffers.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/usmAndBuffers)
  zemem_sycl_program(sycl_leaky_images sycl/leaky_images.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/leakyImages)
  zemem_sycl_program(sycl_vectors sycl/vectors.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/libvectors.so -shared -fPIC)
  configure_file(python/running_sum.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/running_sum.py COPYONLY)
endif()

find_package(benchmark REQUIRED)
find_package(umf 1.0 REQUIRED)
find_library(MIMALLOC_LIBRARY mimalloc REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
set(counter_path COUNTER_LIBRARY="$<TARGET_FILE:zemem_bench_counter>")

add_library(zemem_bench_counter MODULE worker/counter.cpp)
target_link_libraries(zemem_bench_counter PRIVATE zemem_support level_zero_headers)

set(spirv ${CMAKE_CURRENT_BINARY_DIR}/store.spv)
add_custom_command(OUTPUT ${spirv} DEPENDS worker/store.cl
  COMMAND ocloc compile -q -file ${CMAKE_CURRENT_SOURCE_DIR}/worker/store.cl -device tgllp -spv_only -output_no_suffix)

add_executable(zemem_bench_worker worker/main.cpp ${spirv})
target_compile_options(zemem_bench_worker PRIVATE -O2 -g1)
target_compile_definitions(zemem_bench_worker PRIVATE ${counter_path} MIMALLOC_LIBRARY="${MIMALLOC_LIBRARY}"
                                                      STORE_SPIRV="${spirv}")
target_link_libraries(zemem_bench_worker PRIVATE zemem_sample_gpu benchmark::benchmark umf::umf ${CMAKE_DL_LIBS})

add_executable(zemem_bench front/main.cpp front/output.cpp front/rows.cpp front/workers.cpp)
target_compile_options(zemem_bench PRIVATE -O0)
target_compile_definitions(zemem_bench PRIVATE ${counter_path} ZEMEM_COMMAND="$<TARGET_FILE:zemem>"
                                               WORKER_COMMAND="$<TARGET_FILE:zemem_bench_worker>"
                                               SYCL_WORKER_COMMAND="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sycl_worker"
                                               DPNP_WORKER="${CMAKE_CURRENT_SOURCE_DIR}/dpnp_loop.py"
                                               CONDA_FOLDER="${PROJECT_SOURCE_DIR}/build/conda")
target_link_libraries(zemem_bench PRIVATE zemem_support CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(zemem_bench zemem_bench_counter zemem_bench_worker)

if(ZEMEM_SYCL_PREFIX)
  zemem_sycl_program(zemem_bench_sycl_worker sycl/allocations.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sycl_worker
                     -Xarch_host -O2 -I${PROJECT_SOURCE_DIR}/include $<TARGET_LINKER_FILE:benchmark::benchmark>
                     -lze_loader)
  zemem_sycl_program(zemem_bench_kernels sycl/kernels.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kernels -O2 -Xarch_host -O2)
  zemem_sycl_program(zemem_bench_slowdown sycl/slowdown.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/slowdown -O2 -Xarch_device -g
                     -fno-system-debug)
endif()

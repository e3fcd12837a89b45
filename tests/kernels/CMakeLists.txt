# Tests with real kernels. Those that need an engine are skipped unless its prefix is given.
file(GLOB kernel_test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(zemem_kernel_tests ${kernel_test_sources} ../e2e/main.cpp)
target_link_libraries(zemem_kernel_tests PRIVATE zemem_test_support zemem_instrument zemem_shadow)
set_source_files_properties(harness.cpp PROPERTIES COMPILE_DEFINITIONS
  "ZEMEM_SYCL_PREFIX=\"${ZEMEM_SYCL_PREFIX}\";ZEMEM_POCL_PREFIX=\"${ZEMEM_POCL_PREFIX}\";ZEMEM_KERNEL_SOURCES=\"${CMAKE_CURRENT_SOURCE_DIR}\"")
add_dependencies(zemem_kernel_tests zemem zemem_preload zemem_dispatch zemem_layer zemem_simulator)
zemem_discover_tests(zemem_kernel_tests kernels NO_PRETTY_VALUES)

# zemem-compile opens this, and has no sanitizer's runtime.
add_library(scripted_engine MODULE scripted_engine.c)
target_compile_options(scripted_engine PRIVATE -fno-sanitize=all)
target_link_options(scripted_engine PRIVATE -fno-sanitize=all)
target_link_libraries(scripted_engine PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(scripted_engine PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_dependencies(zemem_kernel_tests scripted_engine)
target_link_libraries(zemem_kernel_tests PRIVATE zemem_build_cache)

# opencl_module(NAME [OPTIONS]) makes SPIR-V from opencl/NAME.cl, for spirv_of("NAME").
find_program(OCLOC ocloc REQUIRED)
function(opencl_module name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/opencl/${name}.cl)
  set(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/opencl)
  add_custom_command(OUTPUT ${folder}/${name}.spv DEPENDS ${source} VERBATIM
    COMMAND ${OCLOC} compile -q -file ${source} -device pvc -spv_only -options "-cl-std=CL2.0 ${ARGN}"
            -output ${name} -output_no_suffix -out_dir ${folder})
  add_custom_target(opencl_${name} DEPENDS ${folder}/${name}.spv)
  add_dependencies(zemem_kernel_tests opencl_${name})
endfunction()

# sycl_test_program(NAME [FLAG...]) builds sycl/NAME.cpp, without any suffix such as -O0 of NAME, as the target
# sycl_NAME, for run_sycl("NAME", ...).
# With a module for each kernel, a run compiles only the kernels of its own scenarios.
function(sycl_test_program name)
  if(ZEMEM_SYCL_PREFIX)
    string(REGEX REPLACE "-.*" "" source ${name})
    zemem_sycl_program(sycl_${name} sycl/${source}.cpp ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/sycl/${name}
                       -fsycl-device-code-split=per_kernel ${ARGN})
    add_dependencies(zemem_kernel_tests sycl_${name})
  endif()
endfunction()

foreach(caller user builder)
  add_library(opencl_${caller} MODULE opencl/platform_counter.cpp)
  set_target_properties(opencl_${caller} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(zemem_kernel_tests opencl_${caller})
endforeach()
target_compile_definitions(opencl_builder PRIVATE AS_BUILDER)

opencl_module(features)
opencl_module(groups)
opencl_module(indices)
opencl_module(rewriting)
opencl_module(caller)
opencl_module(callee)
opencl_module(image)
opencl_module(bugs -g)
opencl_module(no_lines)
opencl_module(deep_calls)
sycl_test_program(features)
sycl_test_program(mistakes)
sycl_test_program(order -Xarch_device -g -fno-system-debug)
# Optimised as users' kernels are, and in one module, since a run has them all.
sycl_test_program(bugs -O2 -Xarch_host -O0 -Xarch_device -g -fsycl-device-code-split=off)
foreach(level -O2 -O0)
  sycl_test_program(field${level} ${level} -Xarch_host -O0 -Xarch_device -g -fno-system-debug
                    -fsycl-device-code-split=off -I${PROJECT_SOURCE_DIR}/include -lze_loader)
  sycl_test_program(races${level} ${level} -Xarch_host -O0 -Xarch_device -g -fno-system-debug -fsycl-device-code-split=off)
endforeach()

# SYCL programs, for the samples, the tests and the benchmark. Intel's compiler builds each in one step, and
# the rest of the project keeps its own compiler.
set(ZEMEM_SYCL_PREFIX "" CACHE PATH "A conda environment with DPC++, to build the SYCL programs with")
set(ZEMEM_POCL_PREFIX "" CACHE PATH "A conda environment with PoCL, to test the simulator on")

# zemem_sycl_program(TARGET SOURCE PROGRAM [FLAG...]). The program runs with no variable set.
function(zemem_sycl_program target source program)
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET source PARENT_PATH source_folder)
  cmake_path(GET program PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  file(GLOB headers ${source_folder}/*.hpp)
  set(warnings -Wall -Wextra)
  if(ZEMEM_WERROR)
    list(APPEND warnings -Werror)
  endif()
  # Debian 12's compiler for Intel GPUs crashes on kernels that were made with -O2 or with debug information.
  # The host's half compiles twice as fast without optimisation, and its stacks keep every frame.
  add_custom_command(OUTPUT ${program} DEPENDS ${source} ${headers} VERBATIM
    COMMAND ${ZEMEM_SYCL_PREFIX}/bin/icpx -fsycl --gcc-toolchain=/usr -O1 -Xarch_host -O0
            -Xarch_host -gline-tables-only ${warnings} -isystem ${ZEMEM_SYCL_PREFIX}/include
            -L${ZEMEM_SYCL_PREFIX}/lib -Wl,-rpath,${ZEMEM_SYCL_PREFIX}/lib ${ARGN} ${source} -o ${program})
  add_custom_target(${target} ALL DEPENDS ${program})
endfunction()

add_library(zemem_preload MODULE preload.cpp ggml_tensors.cpp old_loader.cpp original_function.cpp runtime_pools.cpp
  sycl_aspects.cpp sycl_free.cpp watched_calls.cpp)
add_library(zemem_dispatch MODULE dispatcher.cpp redirect.cpp table_refills.cpp)
target_link_libraries(zemem_dispatch PRIVATE level_zero_headers)
# The loader's dlopen of Intel's validation layer matches this name once the preload has opened the file.
target_link_options(zemem_dispatch PRIVATE LINKER:-soname,libze_validation_layer.so.1)

# These two enter processes that never use Level Zero, so they need libc and nothing else. Without
# optimisation, string_view's range checks would bring in libstdc++.
foreach(target zemem_preload zemem_dispatch)
  target_compile_options(${target} PRIVATE -O2 -fno-exceptions -fno-rtti -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all LINKER:--as-needed,-z,defs,-z,nodelete)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
install(TARGETS zemem_preload zemem_dispatch LIBRARY DESTINATION ${ZEMEM_PRIVATE_LIBDIR})

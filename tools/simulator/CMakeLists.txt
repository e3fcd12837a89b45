add_library(zemem_simulator MODULE arena.cpp config.cpp driver.cpp getters.cpp heap.cpp images.cpp kernels.cpp
            lists.cpp memory.cpp queues.cpp sharing.cpp state.cpp work.cpp)
target_link_libraries(zemem_simulator PRIVATE zemem_support level_zero_headers Threads::Threads)
target_link_options(zemem_simulator PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-z,nodelete)
install(TARGETS zemem_simulator LIBRARY DESTINATION ${ZEMEM_PRIVATE_LIBDIR})

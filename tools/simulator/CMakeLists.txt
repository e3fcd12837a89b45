add_library(zemem_simulator MODULE config.cpp devices.cpp driver.cpp getters.cpp state.cpp
  memory/allocations.cpp memory/arena.cpp memory/heap.cpp memory/images.cpp memory/protection.cpp memory/sharing.cpp
  work/events.cpp work/execute.cpp work/lists.cpp work/queues.cpp work/scheduler.cpp
  kernels/builtins.cpp kernels/kernels.cpp kernels/modules.cpp)
target_link_libraries(zemem_simulator PRIVATE zemem_support level_zero_headers Threads::Threads)
target_link_options(zemem_simulator PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,-z,nodelete)
install(TARGETS zemem_simulator LIBRARY DESTINATION ${ZEMEM_PRIVATE_LIBDIR})

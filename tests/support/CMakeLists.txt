add_library(zemem_test_support STATIC child.cpp gpu.cpp process.cpp)
target_include_directories(zemem_test_support PUBLIC ${PROJECT_SOURCE_DIR}/layer ${PROJECT_SOURCE_DIR}/tools)
target_compile_definitions(zemem_test_support PRIVATE ZEMEM_BUILT_COMMAND="${PROJECT_BINARY_DIR}/bin/zemem")
target_link_libraries(zemem_test_support
  PUBLIC GTest::gtest level_zero_loader zemem_header Threads::Threads ${CMAKE_DL_LIBS})

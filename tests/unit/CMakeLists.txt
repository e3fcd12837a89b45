file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *.cpp)
add_executable(zemem_unit ${unit_sources})
target_link_libraries(zemem_unit PRIVATE zemem_telemetry GTest::gtest_main)
add_test(NAME unit COMMAND zemem_unit --gtest_brief=1)

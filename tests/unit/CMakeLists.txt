add_executable(zemem_unit gate_test.cpp input_test.cpp pool_test.cpp records_test.cpp stack_text_test.cpp)
target_link_libraries(zemem_unit PRIVATE zemem_core GTest::gtest_main)
set_target_properties(zemem_unit PROPERTIES UNITY_BUILD ON)
add_test(NAME unit COMMAND zemem_unit --gtest_brief=1)

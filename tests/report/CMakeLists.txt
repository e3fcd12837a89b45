add_executable(report_tests address_test.cpp growth_test.cpp page_test.cpp profile_test.cpp reader_test.cpp
                            summary_test.cpp support.cpp)
target_link_libraries(report_tests PRIVATE zemem_cli_report nlohmann_json::nlohmann_json GTest::gmock_main)
target_compile_definitions(report_tests PRIVATE ZEMEM_REPORT_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
zemem_discover_tests(report_tests report TEST_PREFIX report.)

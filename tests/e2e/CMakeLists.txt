file(GLOB e2e_sources CONFIGURE_DEPENDS *.cpp)
add_executable(zemem_e2e ${e2e_sources})
target_link_libraries(zemem_e2e PRIVATE zemem_test_support nlohmann_json::nlohmann_json)
add_dependencies(zemem_e2e zemem zemem_preload zemem_dispatch zemem_layer zemem_simulator levelZeroAlloc)
add_subdirectory(programs)
gtest_discover_tests(zemem_e2e DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                     PROPERTIES LABELS e2e)

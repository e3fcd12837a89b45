add_subdirectory(report)

add_executable(zemem main.cpp launch.cpp info.cpp loader_choice.cpp
  check/collected_run.cpp check/command.cpp check/orphans.cpp
  check/processes.cpp check/run_log_file.cpp check/sarif.cpp check/signal_monitor.cpp check/supervisor.cpp
  check/terminal_loan.cpp check/verdict.cpp)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR} OUTPUT_VARIABLE libdir)
target_compile_definitions(zemem PRIVATE ZEMEM_LIBDIR_FROM_BINDIR="${libdir}"
                                         ZEMEM_HAS_SIMULATOR=$<BOOL:${ZEMEM_SIMULATOR}>)
target_link_libraries(zemem PRIVATE zemem_provider zemem_cli_report zemem_engine_search
                                    CLI11::CLI11 nlohmann_json::nlohmann_json
                                    level_zero_headers ${CMAKE_DL_LIBS})
# It takes only the parsers from the layer's folders, and so needs neither libunwind nor libdw.
target_link_options(zemem PRIVATE LINKER:--as-needed)
# In a wheel it is one of the scripts, which pip, pipx and uv put on the PATH.
if(SKBUILD)
  install(TARGETS zemem RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS zemem RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
endif()

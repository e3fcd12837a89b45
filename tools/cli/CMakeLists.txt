add_subdirectory(report)

add_executable(zemem main.cpp launch.cpp info.cpp check/collected_run.cpp check/command.cpp check/orphans.cpp
  check/processes.cpp check/run_log_file.cpp check/sarif.cpp check/signal_witness.cpp check/supervisor.cpp
  check/terminal_loan.cpp check/verdict.cpp)
target_compile_definitions(zemem PRIVATE ZEMEM_PRIVATE_LIBDIR="${ZEMEM_PRIVATE_LIBDIR}")
target_link_libraries(zemem PRIVATE zemem_provider zemem_cli_report zemem_engine_search
                                    CLI11::CLI11 nlohmann_json::nlohmann_json
                                    level_zero_headers ${CMAKE_DL_LIBS})
# It takes only the parsers from the layer's folders, and so needs neither libunwind nor libdw.
target_link_options(zemem PRIVATE LINKER:--as-needed)
install(TARGETS zemem RUNTIME DESTINATION bin)

# Programs and libraries whose start or end is the thing under test.
add_library(owning_library SHARED owning_library.c)
target_link_libraries(owning_library PRIVATE level_zero_loader)
add_executable(links_owning_library links_owning_library.c)
target_link_libraries(links_owning_library PRIVATE owning_library)

add_library(leaking_library MODULE leaking_library.c)
target_link_libraries(leaking_library PRIVATE level_zero_loader)

add_executable(static_owner static_owner.cpp)
target_link_libraries(static_owner PRIVATE level_zero_loader)

add_executable(ends_its_main_thread ends_its_main_thread.c)
target_link_libraries(ends_its_main_thread PRIVATE level_zero_loader Threads::Threads)

add_executable(reopens_loader reopens_loader.c)
target_link_libraries(reopens_loader PRIVATE level_zero_headers ${CMAKE_DL_LIBS})

foreach(use linked opened deep_bound)
  add_executable(initialises_late_${use} initialises_late.c)
  target_link_libraries(initialises_late_${use} PRIVATE level_zero_headers ${CMAKE_DL_LIBS})
  add_dependencies(zemem_e2e initialises_late_${use})
endforeach()
target_link_libraries(initialises_late_linked PRIVATE -Wl,--no-as-needed level_zero_loader)
target_compile_definitions(initialises_late_deep_bound PRIVATE OPEN_MODE=RTLD_DEEPBIND)

file(CONFIGURE OUTPUT empty.c CONTENT "extern int nothing;\n")
foreach(getter called inlined)
  add_library(symbolic_loader_${getter} SHARED symbolic_loader.c)
  target_link_libraries(symbolic_loader_${getter} PRIVATE level_zero_headers ${CMAKE_DL_LIBS} -Wl,-Bsymbolic-functions)
  add_executable(has_loader_with_${getter}_getter ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  target_link_libraries(has_loader_with_${getter}_getter PRIVATE symbolic_loader_${getter})
  add_dependencies(zemem_e2e has_loader_with_${getter}_getter)
endforeach()
target_compile_definitions(symbolic_loader_inlined PRIVATE INLINE_GETTER)

add_executable(own_spdlog own_spdlog.cpp)
target_link_libraries(own_spdlog PRIVATE level_zero_loader spdlog::spdlog)
set_target_properties(own_spdlog PROPERTIES ENABLE_EXPORTS ON CXX_VISIBILITY_PRESET default)

add_library(printing_layer MODULE printing_layer.c)
target_link_libraries(printing_layer PRIVATE level_zero_headers)

add_library(intercepting_layer MODULE intercepting_layer.c)
target_link_libraries(intercepting_layer PRIVATE level_zero_headers)

add_dependencies(zemem_e2e links_owning_library leaking_library static_owner ends_its_main_thread reopens_loader
                 own_spdlog printing_layer intercepting_layer)

add_library(graph_layer MODULE graph_layer.cpp)
target_link_libraries(graph_layer PRIVATE zemem_api)
add_dependencies(zemem_e2e graph_layer)

add_library(position_layer MODULE position_layer.cpp)
add_dependencies(zemem_e2e position_layer)

add_library(block_library MODULE block_library.c)
target_link_libraries(block_library PRIVATE level_zero_loader)
configure_file(python_stacks.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/python_stacks.py COPYONLY)

add_executable(strange_python strange_python.c)
target_link_libraries(strange_python PRIVATE level_zero_loader)
set_target_properties(strange_python PROPERTIES ENABLE_EXPORTS ON)

add_library(first_plugin MODULE plugin.c)
target_compile_definitions(first_plugin PRIVATE NAME=first_plugin FRAME_SIZE=4000)
add_library(second_plugin MODULE plugin.c)
target_compile_definitions(second_plugin PRIVATE NAME=second_plugin FRAME_SIZE=400)
set_source_files_properties(plugin.c PROPERTIES COMPILE_OPTIONS -O1)

add_executable(rough_daemon rough_daemon.c)
target_link_libraries(rough_daemon PRIVATE level_zero_loader Threads::Threads)

add_library(joining_library SHARED joining_library.c)
target_link_libraries(joining_library PRIVATE level_zero_loader Threads::Threads)

add_library(finalising_library MODULE finalising_library.c)

add_dependencies(zemem_e2e rough_daemon joining_library finalising_library block_library strange_python first_plugin
                 second_plugin)

add_executable(fills_memory fills_memory.cpp)
target_link_libraries(fills_memory PRIVATE level_zero_loader)
add_dependencies(zemem_e2e fills_memory)

add_executable(growing_service growing_service.cpp)
target_link_libraries(growing_service PRIVATE level_zero_loader zemem_header)
add_dependencies(zemem_e2e growing_service)

add_executable(spends_address_space spends_address_space.c)
target_link_libraries(spends_address_space PRIVATE level_zero_loader)
add_dependencies(zemem_e2e spends_address_space)

if(NOT ZEMEM_SANITIZE)
  add_executable(exits_in_atexit exits_in_atexit.c)
  target_link_libraries(exits_in_atexit PRIVATE level_zero_loader)
  add_executable(static_owner_asan static_owner.cpp)
  target_compile_options(static_owner_asan PRIVATE -fsanitize=address)
  target_link_libraries(static_owner_asan PRIVATE level_zero_loader -fsanitize=address)
  add_executable(hands_over_blocks_tsan hands_over_blocks.cpp)
  target_compile_options(hands_over_blocks_tsan PRIVATE -fsanitize=thread)
  target_link_libraries(hands_over_blocks_tsan PRIVATE level_zero_loader -fsanitize=thread)
  add_dependencies(zemem_e2e exits_in_atexit static_owner_asan hands_over_blocks_tsan)
endif()

include(page/embed.cmake)
zemem_embed_page(${CMAKE_CURRENT_BINARY_DIR}/page_template.hpp)

add_library(zemem_cli_report STATIC
  answer.cpp command.cpp diff.cpp diff_text.cpp files.cpp folded.cpp growth.cpp merge.cpp page.cpp page_detail.cpp
  page_growth.cpp parse.cpp profiles.cpp search.cpp stack_table.cpp summary.cpp watch.cpp wording.cpp)
target_include_directories(zemem_cli_report PUBLIC ${PROJECT_SOURCE_DIR}/tools PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(zemem_cli_report PUBLIC zemem_format)

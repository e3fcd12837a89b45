# A user's project, built against an installed zemem.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

find_package(zemem 0.1 REQUIRED)
add_executable(consumer consumer.c)
target_compile_options(consumer PRIVATE -std=c99 -pedantic -Wall -Wextra -Werror)
target_link_libraries(consumer PRIVATE zemem::zemem ze_loader)

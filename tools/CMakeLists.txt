include_directories(${CMAKE_CURRENT_SOURCE_DIR})
# Most of the time to compile a file goes to library headers, so each target is compiled as one file.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_subdirectory(cli)
add_subdirectory(simulator)

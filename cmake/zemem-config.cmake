# find_package(zemem) gives zemem::zemem: the header zemem/zemem.h, and no library.
find_path(zemem_LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
if(NOT zemem_LEVEL_ZERO_INCLUDE_DIR)
  set(zemem_FOUND FALSE)
  set(zemem_NOT_FOUND_MESSAGE "zemem.h needs level_zero/ze_api.h, which Debian has in libze-dev")
elseif(NOT TARGET zemem::zemem)
  include("${CMAKE_CURRENT_LIST_DIR}/zemem-targets.cmake")
  target_include_directories(zemem::zemem INTERFACE "${zemem_LEVEL_ZERO_INCLUDE_DIR}")
endif()

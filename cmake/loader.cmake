# ZEMEM_BUNDLE_LOADER: conda-forge's Level Zero loader, as the component "loader". Intel's wheels bring no loader,
# and that of Debian 12 is too old for them. The command decides when a program gets this one.

# Later builds need a newer C++ library than Debian 12 has.
set(loader_version 1.29.0)
set(loader_prefix ${PROJECT_BINARY_DIR}/loader-${loader_version})
set(loader_destination ${ZEMEM_PRIVATE_LIBDIR}/loader)

if(NOT EXISTS ${loader_prefix}/lib/libze_loader.so.${loader_version})
  find_program(micromamba micromamba NO_CACHE)
  # A shell that micromamba has set up has it as a function, and its path in this variable.
  if(NOT micromamba AND EXISTS "$ENV{MAMBA_EXE}")
    set(micromamba $ENV{MAMBA_EXE})
  endif()
  if(NOT micromamba)
    message(WARNING "zemem will bundle no Level Zero loader, because micromamba is not on the PATH. Programs will "
                    "use the system's loader, and `zemem info --simulate` tells whether that one is new enough.")
    return()
  endif()
  file(REMOVE_RECURSE ${loader_prefix})
  execute_process(COMMAND ${micromamba} create --yes --quiet --no-deps --prefix ${loader_prefix}
                          --override-channels --channel conda-forge level-zero=${loader_version}
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "micromamba could not get level-zero ${loader_version} from conda-forge. To build without a "
                        "loader, give pip: -C cmake.define.ZEMEM_BUNDLE_LOADER=OFF\n${output}")
  endif()
endif()

# A wheel cannot hold links, so each file is installed under its SONAME.
foreach(library loader tracing_layer validation_layer)
  install(PROGRAMS ${loader_prefix}/lib/libze_${library}.so.${loader_version} RENAME libze_${library}.so.1
          DESTINATION ${loader_destination} COMPONENT loader)
endforeach()

# conda-forge's package lacks the text of its licence. That is the MIT licence, as zemem's own is.
file(READ LICENSE license)
string(REGEX REPLACE "Copyright [^\n]*" "Copyright (C) 2019-2021 Intel Corporation" license "${license}")
file(WRITE ${loader_prefix}/LICENSE "${license}")
install(FILES ${loader_prefix}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses/level-zero COMPONENT loader)

# OpenMP opens libze_loader.so. A copy under that name would be a second loader in the process, so this is an empty
# library that depends on the real one. dlsym searches a library's dependencies.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(zemem_loader_alias MODULE ${PROJECT_BINARY_DIR}/empty.c)
target_link_options(zemem_loader_alias PRIVATE
  LINKER:--no-as-needed,${loader_prefix}/lib/libze_loader.so.${loader_version})
set_target_properties(zemem_loader_alias PROPERTIES
  OUTPUT_NAME ze_loader LIBRARY_OUTPUT_DIRECTORY ${loader_prefix}/alias INSTALL_RPATH $ORIGIN)
install(TARGETS zemem_loader_alias LIBRARY DESTINATION ${loader_destination} COMPONENT loader)

# What is installed besides the programs and libraries, and the Debian package of it all.
include(CMakePackageConfigHelpers)

install(DIRECTORY include/zemem DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES docs/zemem.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN zemem.1 EXCLUDE)

set_target_properties(zemem_header PROPERTIES EXPORT_NAME zemem)
install(TARGETS zemem_header EXPORT zemem-targets)
install(EXPORT zemem-targets NAMESPACE zemem:: DESTINATION ${CMAKE_INSTALL_DATADIR}/cmake/zemem)
write_basic_package_version_file(zemem-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/zemem-config.cmake ${PROJECT_BINARY_DIR}/zemem-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_DATADIR}/cmake/zemem)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The zemem authors")
set(CPACK_PACKAGE_VENDOR "The zemem authors")
set(CPACK_PACKAGE_DESCRIPTION "A layer that any Level Zero program can use without a rebuild. It pools small
allocations, finds memory bugs, explains failed allocations and lifts the limit
on their size.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# dpkg-shlibdeps cannot see what is opened at run time.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdw1, libunwind8")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS intel-opencl-icd)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libze-dev)
# The dispatcher has the SONAME of Intel's validation layer. A shlibs file would offer it as that library.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS OFF)
include(CPack)

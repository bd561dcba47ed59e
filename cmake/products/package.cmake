# What `cmake --install` puts in place, and the .deb that `cpack` makes of it.
if(SKBUILD)
  return()
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(FILES include/runnel.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${CMAKE_BINARY_DIR}/librunnel.a DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})

# find_package(runnel) gives runnel::runnel.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/runnel)
set_target_properties(runnel_shared PROPERTIES EXPORT_NAME runnel)
install(TARGETS runnel_shared EXPORT runnel LIBRARY INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT runnel NAMESPACE runnel:: FILE runnel-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(${GENERATED}/runnel-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${GENERATED}/runnel-config-version.cmake DESTINATION ${package_folder})

# The paths are relative to the file itself, so that a prefix can be chosen at installation.
file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
set(private_libraries -lprotobuf-c)
if(NOT RUNNEL_MINIMAL)
  list(APPEND private_libraries ${host_libraries_LDFLAGS} ${minizip_LDFLAGS} -lz -lunistring -lstdc++)
endif()
string(JOIN " " private_libraries ${private_libraries} -lm -pthread)
configure_file(packaging/runnel.pc.in ${GENERATED}/runnel.pc @ONLY)
install(FILES ${GENERATED}/runnel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(RUNNEL_APPS)
  # After every product has been defined.
  cmake_language(DEFER CALL install TARGETS runnel runnel-serve RUNTIME)
  install(FILES packaging/runnel.bash RENAME runnel
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()
if(RUNNEL_APPS AND NOT CMAKE_CROSSCOMPILING)
  install(CODE "execute_process(
    COMMAND [[${CMAKE_SOURCE_DIR}/packaging/man-page]] [[$<TARGET_FILE:runnel>]] ${PROJECT_VERSION}
    OUTPUT_FILE [[${GENERATED}/runnel.1]] COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${GENERATED}/runnel.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Runnel project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "run TensorFlow models without TensorFlow")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A compiler and runtime for SavedModel, GraphDef, .tflite and MLIR files.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)

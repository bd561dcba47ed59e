# Puts the text of the kernels into the library, for `runnel compile` to print.
file(GLOB_RECURSE kernel_texts CONFIGURE_DEPENDS src/kernels/*.c src/kernels/*.h)
add_custom_command(
  OUTPUT ${GENERATED}/kernel_sources.def
  COMMAND ${CMAKE_COMMAND} -DROOT=${CMAKE_SOURCE_DIR}/src -DOUTPUT=${GENERATED}/kernel_sources.def
          -DPLAIN=${RUNNEL_MINIMAL} -P ${CMAKE_SOURCE_DIR}/cmake/quote_kernels.cmake
  DEPENDS ${kernel_texts} cmake/quote_kernels.cmake
  COMMENT "Quoting the kernels' source"
  VERBATIM)
target_sources(runnel_internal PRIVATE ${GENERATED}/kernel_sources.def)
if(NOT RUNNEL_MINIMAL)
  pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
  target_link_libraries(runnel_internal PUBLIC PkgConfig::zlib)
endif()

# The libraries behind the picture, Unicode and regular expression ops.
if(RUNNEL_MINIMAL)
  target_compile_definitions(runnel_internal PUBLIC RUNNEL_MINIMAL)
  return()
endif()
pkg_check_modules(host_libraries REQUIRED IMPORTED_TARGET re2 libjpeg libpng)
target_sources(runnel_internal PRIVATE src/ops/host/pattern.cc)
target_link_libraries(runnel_internal PUBLIC PkgConfig::host_libraries unistring)

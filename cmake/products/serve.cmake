# `runnel-serve`, which `runnel serve` runs.
if(NOT RUNNEL_APPS)
  return()
endif()
file(GLOB serve_sources CONFIGURE_DEPENDS apps/serve/*.c)
list(FILTER serve_sources EXCLUDE REGEX "/main.c$")
# All but main(), for the fuzz targets too.
add_library(serve_internal STATIC ${serve_sources} apps/cli/data/encoding.c apps/cli/data/json.c
            apps/cli/data/json_reader.c)
generate_messages(serve_internal ${CMAKE_SOURCE_DIR}/apps serve/serving.proto)
target_include_directories(serve_internal PUBLIC apps)
pkg_check_modules(serve_libraries REQUIRED IMPORTED_TARGET
                  gnutls jansson libmicrohttpd libnghttp2 zlib)
target_link_libraries(serve_internal PUBLIC runnel_internal PkgConfig::serve_libraries unistring)
add_executable(runnel-serve apps/serve/main.c)
target_link_libraries(runnel-serve PRIVATE serve_internal)
add_dependencies(runnel runnel-serve)
if(SKBUILD)
  install(TARGETS runnel-serve RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()

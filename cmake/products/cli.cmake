# The `runnel` command.
if(NOT RUNNEL_APPS)
  return()
endif()
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS apps/cli/*.c)
add_executable(runnel ${cli_sources})
target_include_directories(runnel PRIVATE apps)
pkg_check_modules(cli_libraries REQUIRED IMPORTED_TARGET jansson minizip zlib)
target_link_libraries(runnel PRIVATE runnel_internal PkgConfig::cli_libraries csv unistring)

# `make wheel` leaves the commit in an sdist, which has no repository.
if(EXISTS ${CMAKE_SOURCE_DIR}/packaging/commit)
  file(STRINGS packaging/commit commit)
else()
  execute_process(COMMAND git --git-dir=${CMAKE_SOURCE_DIR}/.git rev-parse --short=12 HEAD
                  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
set_property(SOURCE apps/cli/version.c APPEND PROPERTY COMPILE_DEFINITIONS
             RUNNEL_COMMIT="${commit}"
             RUNNEL_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")

if(SKBUILD)
  install(TARGETS runnel RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()

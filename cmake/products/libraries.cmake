# librunnel.so and librunnel.a, which show the names of runnel.h and no others.
add_library(runnel_shared SHARED ${GENERATED}/empty.c)
file(CONFIGURE OUTPUT ${GENERATED}/empty.c CONTENT "typedef int runnel_empty;\n")
file(CONFIGURE OUTPUT ${GENERATED}/runnel.map CONTENT "{ global: rn_*; local: *; };\n")
target_link_libraries(runnel_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,runnel_internal>)
target_link_options(runnel_shared PRIVATE LINKER:--version-script=${GENERATED}/runnel.map)
# Pointers in tables take a bit each to relocate, in place of 24 bytes.
include(CheckLinkerFlag)
check_linker_flag(C LINKER:--fatal-warnings,-z,pack-relative-relocs packs_relocations)
if(packs_relocations)
  target_link_options(runnel_shared PRIVATE LINKER:-z,pack-relative-relocs)
endif()
# The number goes up when a struct or a function of runnel.h changes.
set_target_properties(runnel_shared PROPERTIES OUTPUT_NAME runnel SOVERSION 1)

# One object, so that the inner names can be local to it.
add_custom_command(
  OUTPUT librunnel.a
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation --whole-archive
          $<TARGET_FILE:runnel_internal> -o ${GENERATED}/runnel.o
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=rn_* ${GENERATED}/runnel.o
  COMMAND ${CMAKE_COMMAND} -E rm -f librunnel.a
  COMMAND ${CMAKE_AR} rcs librunnel.a ${GENERATED}/runnel.o
  DEPENDS runnel_internal
  VERBATIM)
add_custom_target(runnel_static ALL DEPENDS librunnel.a)

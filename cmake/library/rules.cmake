# Turns each src/**/NAME.rules into `const RuleSet NAME_rules`, and lists the sets.
set(rulegen ${CMAKE_BINARY_DIR}/rulegen)
set(rulegen_source ${CMAKE_SOURCE_DIR}/tools/rulegen/rulegen.c)
if(CMAKE_CROSSCOMPILING)
  find_program(RUNNEL_HOST_CC NAMES cc gcc clang REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  add_custom_command(
    OUTPUT ${rulegen}
    COMMAND ${RUNNEL_HOST_CC} -std=c11 -I${CMAKE_SOURCE_DIR}/include -I${CMAKE_SOURCE_DIR}/src
            -o ${rulegen} ${rulegen_source}
    DEPENDS ${rulegen_source} src/ir/program.h src/passes/rewrite/limits.h
    VERBATIM)
else()
  add_executable(rulegen ${rulegen_source})
  set(rulegen rulegen)
endif()

file(GLOB_RECURSE rule_files CONFIGURE_DEPENDS src/*.rules)
set(rule_sets "")
foreach(file ${rule_files})
  get_filename_component(name ${file} NAME_WE)
  add_custom_command(
    OUTPUT ${GENERATED}/${name}_rules.c
    COMMAND ${rulegen} ${name} ${file} ${GENERATED}/${name}_rules.c
    DEPENDS ${rulegen} ${file}
    VERBATIM)
  target_sources(runnel_internal PRIVATE ${GENERATED}/${name}_rules.c)
  string(APPEND rule_sets "RULES(${name}_rules)\n")
endforeach()
file(CONFIGURE OUTPUT ${GENERATED}/rule_sets.def CONTENT "${rule_sets}")

# Lists the tables of core ops and of lowerings, so that a new family needs no entry anywhere.
function(list_tables folder pattern output)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
  add_custom_command(
    OUTPUT ${GENERATED}/${output}.stamp
    BYPRODUCTS ${GENERATED}/${output}
    COMMAND sed -n "s/^${pattern} \\([a-z0-9_]*\\)\\[\\] =.*/FAMILY(\\1)/p" /dev/null ${sources}
            > ${GENERATED}/${output}.stamp
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${GENERATED}/${output}.stamp ${GENERATED}/${output}
    DEPENDS ${sources}
    COMMENT "Listing ${output}"
    VERBATIM)
  target_sources(runnel_internal PRIVATE ${GENERATED}/${output}.stamp)
endfunction()

list_tables(ops "const OpDef \\*const" op_families.def)
list_tables(lower "const Lowering" lowering_families.def)

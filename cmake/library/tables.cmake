# Lists the tables of core ops and of lowerings, and the host ops, so that a new one needs no entry
# anywhere else. `script` is for sed, and prints the lines of `output`.
function(list_from_sources folder script output)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.c)
  add_custom_command(
    OUTPUT ${GENERATED}/${output}.stamp
    BYPRODUCTS ${GENERATED}/${output}
    COMMAND sed -n -E -e [[/_OP\($/N]] -e "${script}" /dev/null ${sources}
            > ${GENERATED}/${output}.stamp
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${GENERATED}/${output}.stamp ${GENERATED}/${output}
    DEPENDS ${sources}
    COMMENT "Listing ${output}"
    VERBATIM)
  target_sources(runnel_internal PRIVATE ${GENERATED}/${output}.stamp)
endfunction()

list_from_sources(ops [[s/^const OpDef \*const (\w+)\[\] =.*/FAMILY(\1)/p]] op_families.def)
list_from_sources(lower [[s/^const Lowering (\w+)\[\] =.*/FAMILY(\1)/p]] lowering_families.def)
list_from_sources(ops/host [[s/^([A-Z_]+_OP\(\s*|const OpDef )(\w+)(_op =|,|\)).*/HOST(\2)/p]]
                  host_ops.def)

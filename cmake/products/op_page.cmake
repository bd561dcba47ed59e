# The program that prints docs/ops.md.
if(RUNNEL_TESTS)
  add_executable(op_page tools/op_page.c)
  target_link_libraries(op_page PRIVATE runnel_internal)
endif()

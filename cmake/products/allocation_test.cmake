# Routes the library's allocations through tests/unit/test_allocations.c.
function(wrap_allocations)
  if(TARGET test_allocations)
    target_link_options(test_allocations PRIVATE
                        LINKER:--wrap=malloc,--wrap=calloc,--wrap=posix_memalign,--wrap=mmap,--wrap=free)
    target_compile_definitions(test_allocations PRIVATE
                               SAMPLE_MODEL="${CMAKE_SOURCE_DIR}/examples/digits/model")
  endif()
endfunction()
cmake_language(DEFER CALL wrap_allocations)

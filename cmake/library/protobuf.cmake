# protobuf-c, and the code that it generates from our .proto files.
find_program(PROTOC_C protoc-c REQUIRED)
find_library(PROTOBUF_C protobuf-c)

# Adds the code for .proto files, given by their paths below `root`, to a target.
function(generate_messages target root)
  foreach(proto ${ARGN})
    string(REGEX REPLACE "proto$" "pb-c" stem ${GENERATED}/${proto})
    add_custom_command(
      OUTPUT ${stem}.c ${stem}.h
      COMMAND ${PROTOC_C} -I${root} -I${CMAKE_SOURCE_DIR}/src --c_out=${GENERATED} ${root}/${proto}
      DEPENDS ${root}/${proto}
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.c ${stem}.h)
  endforeach()
endfunction()

file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}/src src/*.proto)
generate_messages(runnel_internal ${CMAKE_SOURCE_DIR}/src ${protos})
# A cross build of the kernels' tests links none of the readers.
if(PROTOBUF_C)
  target_link_libraries(runnel_internal PUBLIC ${PROTOBUF_C})
elseif(NOT CMAKE_CROSSCOMPILING)
  message(FATAL_ERROR "protobuf-c was not found: install libprotobuf-c-dev")
endif()

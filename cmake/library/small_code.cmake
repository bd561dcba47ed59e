# Code that runs once for each op of a model, or once for each model, is compiled for size: at load
# it costs more to fetch than to run.
if(RUNNEL_SANITIZE OR NOT CMAKE_BUILD_TYPE STREQUAL Release)
  return()
endif()
get_target_property(cold_sources runnel_internal SOURCES)
set(cold_folders api formats ir/text lower ops/quantized passes plan/print)
# With those that only check or build ops, or leave the work to a library.
set(cold_files ir/verify ops/build ops/callback ops/trained_range ops/host/pictures
               ops/host/picture_writers ops/host/regex ops/host/signature ops/host/padded)
list(JOIN cold_files "|" cold_files)
list(JOIN cold_folders "|" cold_folders)
list(FILTER cold_sources INCLUDE REGEX "/src/(${cold_folders})/|(${cold_files}|_rules|pb-c)\\.c$")
# These run in each call, or over every weight.
list(FILTER cold_sources EXCLUDE REGEX "/src/(api/(session|examples)|ir/text/dense|.*_pack)\\.c$")
set_property(SOURCE ${cold_sources} APPEND PROPERTY COMPILE_OPTIONS -Os)
# Only loops gain from padding. Before functions and other jumps it would take 2% of the library.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  string(APPEND CMAKE_C_FLAGS_RELEASE " -falign-functions=1 -falign-jumps=1 -falign-labels=1")
endif()

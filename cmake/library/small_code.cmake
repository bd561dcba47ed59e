# Code that runs once for each op of a model, or once for each model, is compiled for size: at load
# it costs more to fetch than to run.
if(RUNNEL_SANITIZE OR NOT CMAKE_BUILD_TYPE STREQUAL Release)
  return()
endif()
get_target_property(cold_sources runnel_internal SOURCES)
set(cold_folders api formats lower passes plan/print)
list(JOIN cold_folders "|" cold_folders)
list(FILTER cold_sources INCLUDE REGEX "/src/(${cold_folders})/|(_rules|pb-c)\\.c$")
list(FILTER cold_sources EXCLUDE REGEX "/src/api/(session|examples)\\.c$") # these run in each call
set_property(SOURCE ${cold_sources} APPEND PROPERTY COMPILE_OPTIONS -Os)
# Only loops gain from padding. Before functions and other jumps it would take 2% of the library.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  string(APPEND CMAKE_C_FLAGS_RELEASE " -falign-functions=1 -falign-jumps=1 -falign-labels=1")
endif()

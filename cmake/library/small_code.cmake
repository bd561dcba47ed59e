# Code that runs once for each op of a model, or once for each model, is compiled for size: at load
# it costs more to fetch than to run.
if(RUNNEL_SANITIZE OR NOT CMAKE_BUILD_TYPE STREQUAL Release)
  return()
endif()
get_target_property(cold_sources runnel_internal SOURCES)
set(cold_folders lower passes plan/print formats/tflite)
list(JOIN cold_folders "|" cold_folders)
list(FILTER cold_sources INCLUDE REGEX "/src/(${cold_folders})/|(_rules|pb-c)\\.c$")
set_property(SOURCE ${cold_sources} APPEND PROPERTY COMPILE_OPTIONS -Os)

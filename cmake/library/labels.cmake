# minizip reads the labels in the archive at the end of a .tflite file.
if(RUNNEL_MINIMAL)
  set_property(SOURCE src/formats/tflite/labels.c APPEND PROPERTY COMPILE_DEFINITIONS RUNNEL_MINIMAL)
else()
  pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)
  target_link_libraries(runnel_internal PUBLIC PkgConfig::minizip)
endif()

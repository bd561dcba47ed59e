# minizip reads the labels in the archive at the end of a .tflite file.
if(NOT RUNNEL_MINIMAL)
  pkg_check_modules(minizip REQUIRED IMPORTED_TARGET minizip)
  target_link_libraries(runnel_internal PUBLIC PkgConfig::minizip)
endif()

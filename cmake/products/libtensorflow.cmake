# libtensorflow.so, under each name by which linked programs ask for TensorFlow.
if(NOT RUNNEL_APPS)
  return()
endif()
include(GNUInstallDirs)
file(GLOB tensorflow_sources CONFIGURE_DEPENDS apps/libtensorflow/*.c)
add_library(tensorflow SHARED ${tensorflow_sources})
target_link_libraries(tensorflow PRIVATE runnel_internal)
target_link_options(tensorflow PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_SOURCE_DIR}/apps/libtensorflow/versions.map)
set_target_properties(tensorflow PROPERTIES SOVERSION 2)

# A folder of its own, so that installing Runnel replaces TensorFlow only for those who ask.
set(tensorflow_folder ${CMAKE_INSTALL_LIBDIR}/runnel)
install(TARGETS tensorflow LIBRARY DESTINATION ${tensorflow_folder})
foreach(name cc.so.2 framework.so.2 cc.so framework.so)
  file(CREATE_LINK libtensorflow.so.2 ${CMAKE_BINARY_DIR}/libtensorflow_${name} SYMBOLIC)
  install(FILES ${CMAKE_BINARY_DIR}/libtensorflow_${name} DESTINATION ${tensorflow_folder})
endforeach()

# The kernels that pack weights, in plain C with each instruction set's lanes and rounding, so that
# any machine can compile a model for any target. The linker drops the rest of these files.
set(packer_sources bfloat.c pack.c pair_panels.c winograd.c)
list(TRANSFORM packer_sources PREPEND src/kernels/product/)
foreach(packer neon:4:32 avx2:8:16 avx512:16:32)
  string(REPLACE ":" ";" packer ${packer})
  list(POP_FRONT packer isa lanes registers)
  add_library(packers_${isa} OBJECT ${packer_sources})
  target_compile_definitions(packers_${isa} PRIVATE KERNEL_ISA=for_${isa} VEC_STAND_IN
                             VEC_LANES=${lanes} VEC_REGISTERS=${registers})
  target_compile_options(packers_${isa} PRIVATE -Wno-psabi -Os)
  set_target_properties(packers_${isa} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_sources(runnel_internal PRIVATE $<TARGET_OBJECTS:packers_${isa}>)
endforeach()

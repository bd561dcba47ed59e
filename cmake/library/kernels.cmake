# The instruction sets, from worst to best, and the kernels compiled for each.
set(RUNNEL_ISAS "" CACHE STRING "The instruction sets to build kernels for, if not all")

# The files of a folder compile as one, so that the functions of their headers exist once. Builds for
# development keep them apart, to be quick after an edit.
foreach(source ${kernel_sources})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${folder})
endforeach()
file(STRINGS src/kernels/lists/packers.def packer_sources REGEX ^KERNEL)
list(TRANSFORM packer_sources REPLACE [[.*"(.*)".*]] [[src/kernels/\1.c]])

# Compiles sources for the calling instruction_set(). They set the compiler's target themselves.
function(add_kernels target suffix back)
  add_library(${target} OBJECT ${ARGN})
  target_compile_definitions(${target} PRIVATE KERNEL_ISA=${suffix} VEC_BACK=${back}
                             VEC_LANES=${isa_LANES} VEC_REGISTERS=${isa_REGISTERS})
  target_compile_options(${target} PRIVATE -Wno-psabi)
  target_sources(runnel_internal PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

# A set is built ON matching processors, and runs where the CpuFeatures that it NEEDS are present.
# It may also use its EXTRAS. L2 is the usual size of that cache, in KiB. Its back is the folder of
# src/kernels/vec with its name; a set FOR_TESTS has the portable one, and is never the default.
function(instruction_set name)
  cmake_parse_arguments(isa FOR_TESTS "ON;LANES;REGISTERS;L2" "NEEDS;EXTRAS" ${ARGN})
  set(back ${name})
  if(isa_FOR_TESTS)
    set(back portable)
  else()
    list(PREPEND isa_names ${name})
  endif()
  set(kernels no_kernels)
  if(name IN_LIST RUNNEL_ISAS OR (NOT RUNNEL_ISAS AND CMAKE_SYSTEM_PROCESSOR MATCHES "${isa_ON}"
                                  AND (RUNNEL_TESTS OR NOT isa_FOR_TESTS)))
    set(kernels kernels_${name})
    add_kernels(kernels_${name} ${name} ${back} ${kernel_sources})
    if(NOT RUNNEL_TESTS)
      set_target_properties(kernels_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    endif()
  endif()
  # The kernels that pack weights, in plain C with the set's lanes and rounding, so that any machine
  # can compile a model for it. The linker drops the rest of these files.
  set(packers ${kernels})
  if(NOT back STREQUAL portable)
    set(packers kernels_for_${name})
    add_kernels(packers_${name} for_${name} portable ${packer_sources} src/kernels/lists/table.c)
    target_compile_definitions(packers_${name} PRIVATE VEC_STAND_IN)
    target_compile_options(packers_${name} PRIVATE -Os)
    set_target_properties(packers_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  string(TOUPPER ${name} id)
  string(JOIN "|" needs 0 ${isa_NEEDS})
  string(JOIN "|" extras 0 ${isa_EXTRAS})
  string(APPEND isa_rows "ISA(${id}, ${kernels}, ${packers}, \"${name}\", \"${back}\", "
                         "${isa_LANES}, ${isa_REGISTERS}, ${isa_L2}, ${needs}, ${extras})\n")
  return(PROPAGATE isa_rows isa_names)
endfunction()

set(x86 "x86_64|AMD64")
instruction_set(portable ON . LANES 4 REGISTERS 16 L2 256)
instruction_set(portable16 ON . LANES 16 REGISTERS 32 L2 1024 FOR_TESTS
                EXTRAS CPU_ADD_PIPES CPU_AVX512_VNNI CPU_AVX512_BF16)
instruction_set(neon ON "aarch64|arm64" LANES 4 REGISTERS 32 L2 512 NEEDS CPU_NEON
                EXTRAS CPU_NEON_DOT)
instruction_set(avx2 ON ${x86} LANES 8 REGISTERS 16 L2 512 NEEDS CPU_AVX2 EXTRAS CPU_ADD_PIPES)
instruction_set(avx512 ON ${x86} LANES 16 REGISTERS 32 L2 1024 NEEDS CPU_AVX2 CPU_AVX512
                EXTRAS CPU_ADD_PIPES CPU_AVX512_VNNI CPU_AVX512_BF16)

# Beside a better set, the portable one seldom runs. For size, it loses at most a tenth of its speed.
if(TARGET kernels_portable AND (TARGET kernels_avx2 OR TARGET kernels_neon) AND NOT RUNNEL_SANITIZE)
  target_compile_options(kernels_portable PRIVATE -Os)
  # Except for these, which host ops call whatever the set.
  file(GLOB host_kernels src/kernels/host/*.c)
  set_property(SOURCE ${host_kernels} PROPERTY COMPILE_OPTIONS -O2)
endif()

list(POP_BACK isa_names last)
list(JOIN isa_names ", " isa_names)
file(CONFIGURE OUTPUT ${GENERATED}/instruction_sets.def CONTENT "${isa_rows}")
file(CONFIGURE OUTPUT ${GENERATED}/instruction_set_names.h
     CONTENT "#define ISA_NAMES \"${isa_names} or ${last}\"\n")

cmake_minimum_required(VERSION 3.25)
project(runnel VERSION 0.1.0 LANGUAGES C CXX)

option(RUNNEL_MINIMAL "Leave out the picture, Unicode and regular expression ops" OFF)
option(RUNNEL_APPS "Build the command line and the other programs" ON)
option(RUNNEL_PYTHON "Build the Python extension" OFF)
option(RUNNEL_TESTS "Build the tests" OFF)
option(RUNNEL_WERROR "Treat warnings as errors" OFF)
set(RUNNEL_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# No exception crosses C code. For a profiler's call stacks, build as RelWithDebInfo.
set(CMAKE_C_FLAGS_RELEASE "-O2 -fno-asynchronous-unwind-tables")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
                    -ffunction-sections -fdata-sections)
add_compile_definitions(_GNU_SOURCE)
add_link_options(LINKER:--gc-sections)
if(RUNNEL_WERROR)
  add_compile_options(-Werror)
endif()
if(RUNNEL_SANITIZE)
  add_compile_options(-O1 -g1 -fasynchronous-unwind-tables -fsanitize=${RUNNEL_SANITIZE}
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${RUNNEL_SANITIZE})
  # GCC defines this itself. Without it, arenas would hide their overruns from the sanitizer.
  if(RUNNEL_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID MATCHES Clang)
    add_compile_definitions(__SANITIZE_ADDRESS__=1)
  endif()
endif()

set(GENERATED ${CMAKE_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GENERATED})
include_directories(include src ${GENERATED})
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# All of the library, with its inner symbols visible: what our own programs and tests link.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/kernels/*.c)
list(REMOVE_ITEM library_sources ${kernel_sources})
add_library(runnel_internal STATIC ${library_sources})
target_link_libraries(runnel_internal PUBLIC m Threads::Threads)

# Each of these adds one part to the library: generated code, kernels, or a dependency.
file(GLOB library_parts CONFIGURE_DEPENDS cmake/library/*.cmake)
# Each of these makes something from the library.
file(GLOB products CONFIGURE_DEPENDS cmake/products/*.cmake)
foreach(part ${library_parts} ${products})
  include(${part})
endforeach()

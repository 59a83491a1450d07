cmake_minimum_required(VERSION 3.25)
project(ulna VERSION 0.1.0 DESCRIPTION "A fast inference engine for trained neural networks" LANGUAGES NONE)

option(ULNA_BUILD_CLI "Build the ulna command" ${PROJECT_IS_TOP_LEVEL})
option(ULNA_BUILD_COMPAT "Build Arm NN's C++ API, delegate and tools" ${PROJECT_IS_TOP_LEVEL})
option(ULNA_BUILD_TESTS "Build the C++ tests" OFF)
option(ULNA_BUILD_PYTHON "Build the Python package" OFF)
option(ULNA_UNITY_BUILD "Compile the sources of each folder as one unit, which makes a whole build quicker" ON)
option(ULNA_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

include(cmake/dependencies.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# A project that names no build type, this or one that fetches it, would otherwise get unoptimized kernels.
add_compile_options($<$<CONFIG:>:-O2>)

find_program(ULNA_CCACHE ccache)
if(ULNA_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without the sloppiness ccache passes over whatever uses a precompiled header. With paths that are relative, the
  # folders in build/ share their objects, and so do checkouts.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros
      CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} ${ULNA_CCACHE})
endif()

add_library(ulna_warnings INTERFACE)
target_compile_options(ulna_warnings INTERFACE -Wall -Wextra -Wpedantic -Wnon-virtual-dtor -Wno-missing-field-initializers
                       $<$<BOOL:${ULNA_WARNINGS_AS_ERRORS}>:-Werror>
                       # GCC 12 sees overlaps and overruns in the standard library's string and vector code.
                       $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-stringop-overflow -Wno-psabi>)

include(cmake/embed_files.cmake)
include(cmake/unity.cmake)
add_subdirectory(src)
if(ULNA_BUILD_TESTS)
  enable_testing()
  # The program itself starts ten times sooner than the script that pip puts in front of it.
  file(GLOB tosa_tools ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/tosa_tools/bin)
endif()

if(ULNA_BUILD_CLI OR ULNA_BUILD_COMPAT OR ULNA_BUILD_PYTHON)
  add_subdirectory(tools/common)
endif()
if(ULNA_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(ULNA_BUILD_PYTHON)
  add_subdirectory(python)
endif()
add_subdirectory(compat)
if(ULNA_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

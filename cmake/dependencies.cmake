# Finds the compiler and the system's packages. All that is missing is named in one message, before anything is built.
set(missing_packages "")

# CMake would stop at a missing compiler, and so hide the rest.
separate_arguments(named_compiler UNIX_COMMAND "$ENV{CXX}")
find_program(any_compiler NAMES ${named_compiler} c++ g++ clang++ NO_CACHE)
if(CMAKE_CXX_COMPILER OR any_compiler)
  enable_language(CXX)
else()
  list(APPEND missing_packages g++)
endif()

set(oldest_GNU 12)
set(oldest_Clang 18)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_CXX_COMPILER_ID}}")
  string(CONCAT old_compiler
         "Ulna needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, or newer, but ${CMAKE_CXX_COMPILER} is version "
         "${CMAKE_CXX_COMPILER_VERSION}. Set CXX=g++-${oldest_GNU}, and build again.\n")
  list(APPEND missing_packages g++-${oldest_GNU})
endif()

# pip names the folder in which its Python's headers belong.
if(SKBUILD AND NOT EXISTS ${Python_INCLUDE_DIR}/Python.h)
  list(APPEND missing_packages python3-dev)
endif()

find_program(ULNA_FLATC flatc)
if(NOT ULNA_FLATC)
  list(APPEND missing_packages flatbuffers-compiler)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/header_libraries.cmake)
if(ULNA_BUILD_CLI)
  block(PROPAGATE missing_packages)
    include(${CMAKE_CURRENT_LIST_DIR}/decoders.cmake)
  endblock()
endif()

if(missing_packages)
  list(REMOVE_DUPLICATES missing_packages)
  list(JOIN missing_packages " " names)
  # CMake does not wrap an indented line, so this one can be pasted.
  message(FATAL_ERROR "${old_compiler}Packages that the build needs are missing. On Debian or Ubuntu, install them with:\n"
                      " sudo apt-get install ${names}")
endif()

if(NOT SKBUILD AND NOT Python_EXECUTABLE AND EXISTS "${PROJECT_SOURCE_DIR}/.venv/bin/python")
  set(Python_EXECUTABLE "${PROJECT_SOURCE_DIR}/.venv/bin/python")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# STABLE_ABI takes effect only where scripts/wheels asks for that component.
nanobind_add_module(ulna_python STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${sources})
target_link_libraries(ulna_python PRIVATE ulna::ulna ulna_header_libraries ulna_warnings)
set_target_properties(ulna_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/ulna")
# Keeps the static library's symbols from clashing with another copy in the same process.
target_link_options(ulna_python PRIVATE LINKER:--exclude-libs,ALL)

if(NOT SKBUILD)
  # Completes the package in the build folder, so that it can be imported from there.
  file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ulna/*)
  list(FILTER package_files EXCLUDE REGEX /__pycache__/)
  foreach(file IN LISTS package_files)
    configure_file("${file}" "${file}" COPYONLY)
  endforeach()
endif()

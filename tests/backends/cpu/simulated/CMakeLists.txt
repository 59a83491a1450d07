# The kernels of the newer x86 instruction sets, for any x86 CPU. Each is a module that the differential suite loads.
# They take minutes to build, so scripts/test asks for those that it needs.
get_target_property(kernel_sources ulna_kernels_portable SOURCES)

function(ulna_simulate name vector_header bits has_vnni)
  set(target ulna_simulated_${name})
  add_library(${target} MODULE EXCLUDE_FROM_ALL ${kernel_sources} module.cpp ${PROJECT_SOURCE_DIR}/src/core/half.cpp)
  target_include_directories(${target} BEFORE PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE ULNA_ISA=simulated ULNA_VECTOR_HEADER="backends/cpu/kernels/vector/${vector_header}"
                             ULNA_SIMULATED_BITS=${bits} ULNA_SIMULATED_VNNI=${has_vnni})
  # An optimizer would take far longer over these vectors than the tests do.
  target_compile_options(${target} PRIVATE -O0 -Wno-psabi)
  target_link_libraries(${target} PRIVATE ulna_internal)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} EXPORT_COMPILE_COMMANDS OFF
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/simulated)
endfunction()

ulna_simulate(avx2 avx2.h 256 0)
ulna_simulate(avxvnni avx2.h 256 1)
ulna_simulate(avx512 avx512.h 512 0)
ulna_simulate(avx512vnni avx512.h 512 1)

# Every source here is compiled once for each instruction set, but for the one that chooses among them at run time.
file(GLOB kernel_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER kernel_sources EXCLUDE REGEX /dispatch.cpp$)
# GCC would keep a second copy of each sum that the loop over a block hands on.
set_source_files_properties(narrow_bytes.cpp narrow_floats.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-coalesce-vars>)

function(ulna_add_instruction_set name vector_header)
  add_library(ulna_kernels_${name} OBJECT ${kernel_sources})
  target_compile_definitions(ulna_kernels_${name} PRIVATE ULNA_ISA=${name}
                             ULNA_VECTOR_HEADER="backends/cpu/kernels/vector/${vector_header}")
  target_compile_options(ulna_kernels_${name} PRIVATE -fno-exceptions -fvisibility=hidden ${ARGN})
  # Clang takes many minutes to optimize unrolled loops that a sanitizer has been through.
  target_compile_options(ulna_kernels_${name} PRIVATE $<$<BOOL:${ULNA_FUZZ}>:-O0>)
  target_link_libraries(ulna_kernels_${name} PRIVATE ulna_internal)
  target_sources(ulna PRIVATE $<TARGET_OBJECTS:ulna_kernels_${name}>)
  set_property(GLOBAL APPEND PROPERTY ULNA_INSTRUCTION_SETS ${name})
endfunction()

ulna_add_instruction_set(portable portable.h)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  # GCC would step a tile's pointers in vector registers, and so on the ports that multiply.
  set(avx512 ${avx2} -mbmi2 -mavx512f -mavx512bw -mavx512dq -mavx512vl $<$<CXX_COMPILER_ID:GNU>:-mno-stv>)
  ulna_add_instruction_set(sse42 sse42.h -msse4.2)
  ulna_add_instruction_set(avx2 avx2.h ${avx2})
  ulna_add_instruction_set(avxvnni avx2.h ${avx2} -mavxvnni)
  ulna_add_instruction_set(avx512 avx512.h ${avx512})
  ulna_add_instruction_set(avx512vnni avx512.h ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's expression replacement would move each load down to its first use, and stall an in-order core.
  set(neon -DULNA_NEON $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
  ulna_add_instruction_set(neon neon.h ${neon})
  ulna_add_instruction_set(neondot neon.h ${neon} -march=armv8.2-a+dotprod+fp16)
  ulna_add_instruction_set(i8mm neon.h ${neon} -march=armv8.2-a+dotprod+fp16+i8mm+bf16)
endif()

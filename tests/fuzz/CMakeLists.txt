# A target is driven by libFuzzer, or in other builds by a list of files.
add_library(ulna_fuzz_mutator OBJECT EXCLUDE_FROM_ALL mutator.cpp)
target_link_libraries(ulna_fuzz_mutator PRIVATE ulna_internal INTERFACE -fsanitize=fuzzer)
add_library(ulna_fuzz_replay OBJECT EXCLUDE_FROM_ALL replay.cpp)
set(driver ulna_fuzz_replay)
if(ULNA_FUZZ)
  set(driver ulna_fuzz_mutator)
endif()

foreach(format tflite onnx armnn)
  add_executable(ulna_fuzz_${format} model.cpp)
  string(REPLACE armnn arm namespace ${format})
  target_compile_definitions(ulna_fuzz_${format} PRIVATE ULNA_FUZZ_FORMAT=${namespace}
                             ULNA_FUZZ_HEADER="formats/${format}/${format}.h")
  target_link_libraries(ulna_fuzz_${format} PRIVATE ulna::ulna ulna_internal ${driver})
endforeach()

add_executable(ulna_fuzz_npy npy.cpp)
target_link_libraries(ulna_fuzz_npy PRIVATE ulna::ulna ulna_internal ${driver})

if(NOT ULNA_FUZZ)
  add_library(ulna_fuzz_replay OBJECT replay.cpp)
endif()

function(ulna_add_fuzz_target format source)
  add_executable(ulna_fuzz_${format} ${source})
  string(REPLACE armnn arm namespace ${format})
  target_compile_definitions(ulna_fuzz_${format} PRIVATE ULNA_FUZZ_FORMAT=${namespace}
                             ULNA_FUZZ_HEADER="formats/${format}/${format}.h")
  target_link_libraries(ulna_fuzz_${format} PRIVATE ulna::ulna ulna_internal
                        $<IF:$<BOOL:${ULNA_FUZZ}>,-fsanitize=fuzzer,ulna_fuzz_replay>)
endfunction()

foreach(format tflite onnx armnn)
  ulna_add_fuzz_target(${format} model.cpp)
endforeach()
ulna_add_fuzz_target(npy npy.cpp)

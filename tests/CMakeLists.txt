# GoogleTest is built from Debian's source package, so that cross and sanitizer builds have one to match.
find_path(ULNA_GOOGLETEST_DIR src/gtest-all.cc PATHS /usr/src/googletest/googletest NO_CMAKE_FIND_ROOT_PATH REQUIRED)
add_library(ulna_googletest STATIC ${ULNA_GOOGLETEST_DIR}/src/gtest-all.cc ${ULNA_GOOGLETEST_DIR}/src/gtest_main.cc)
target_include_directories(ulna_googletest SYSTEM PUBLIC ${ULNA_GOOGLETEST_DIR}/include PRIVATE ${ULNA_GOOGLETEST_DIR})
target_compile_options(ulna_googletest PUBLIC -O1)

if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(fuzz)
  add_subdirectory(backends/opencl/driver)
  add_subdirectory(../bench/kernels kernel_benchmarks)
endif()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX /tests/fuzz/|/simulated/|/driver/)
# TOSA files and OpenCL sources are the same from every machine, so emulating their tests would show nothing.
if(CMAKE_CROSSCOMPILING)
  list(FILTER test_sources EXCLUDE REGEX /tosa_test.cpp$|/opencl/)
endif()
set(ULNA_TEST_FILES "." CACHE STRING "A regular expression that chooses the sources of ulna_tests")
list(FILTER test_sources INCLUDE REGEX ${ULNA_TEST_FILES})
add_executable(ulna_tests ${test_sources})
ulna_compile_by_folder(ulna_tests)
target_include_directories(ulna_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ulna_tests PRIVATE ulna::ulna ulna_internal ulna_googletest)
set_property(SOURCE runtime/threads_test.cpp runtime/c_api_test.cpp
             PROPERTY COMPILE_DEFINITIONS ULNA_DEMO_MODEL="${PROJECT_SOURCE_DIR}/examples/demo/shapes.tflite")
target_precompile_headers(ulna_tests PRIVATE support/models.h)

include(GoogleTest)
gtest_discover_tests(ulna_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                     PROPERTIES ENVIRONMENT ULNA_CACHE=off ENVIRONMENT_MODIFICATION PATH=path_list_append:${tosa_tools})

# The tests above run on the oldest core. Each of these checks what it chooses, and runs the kernels that it adds.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  foreach(core IN LISTS ULNA_EMULATED_CORES)
    string(REPLACE "=" ";" core ${core})
    list(POP_BACK core isa)
    set(added $<$<NOT:$<STREQUAL:${isa},neon>>::*/${isa}>)
    add_test(NAME Emulated.${core} COMMAND ulna_tests --gtest_filter=InstructionSets.*${added})
    set_property(TEST Emulated.${core} PROPERTY ENVIRONMENT QEMU_CPU=${core} ULNA_TEST_EXPECTED_ISA=${isa} ULNA_CACHE=off)
  endforeach()
endif()

if(NOT CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_subdirectory(backends/cpu/simulated)
endif()

get_property(instruction_sets GLOBAL PROPERTY ULNA_INSTRUCTION_SETS)
foreach(name IN LISTS instruction_sets)
  add_test(NAME KernelSymbols.${name}
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${name} "-DOBJECTS=$<TARGET_OBJECTS:ulna_kernels_${name}>"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/backends/cpu/kernel_symbols.cmake)
endforeach()

# Arm NN's C++ API as ulna::armnn, and its tools.

# `ulna convert` needs this part too.
add_library(ulna_armnn_raise OBJECT raise/raise.cpp raise/simplify.cpp)
target_include_directories(ulna_armnn_raise INTERFACE raise)
target_link_libraries(ulna_armnn_raise PRIVATE ulna::ulna ulna_internal)
# The delegate, which the Python package brings, needs the library.
if(NOT ULNA_BUILD_COMPAT AND NOT ULNA_BUILD_PYTHON)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp backends/*.cpp)
add_library(ulna_armnn STATIC ${sources})
add_library(ulna::armnn ALIAS ulna_armnn)
ulna_compile_by_folder(ulna_armnn)
set_target_properties(ulna_armnn PROPERTIES EXPORT_NAME armnn)
target_include_directories(ulna_armnn PUBLIC ${armnn_includes} PRIVATE src backends)
target_compile_features(ulna_armnn INTERFACE cxx_std_17)
target_link_libraries(ulna_armnn PRIVATE ulna::ulna $<BUILD_INTERFACE:ulna_internal> $<BUILD_INTERFACE:ulna_vocabulary>
                      $<BUILD_INTERFACE:ulna_armnn_raise> $<BUILD_INTERFACE:ulna_tools_headers>)
target_precompile_headers(ulna_armnn PRIVATE src/internal.h)
# The time goes in libulna, so more optimization here would only slow the build.
target_compile_options(ulna_armnn PRIVATE -Og)
if(NOT ULNA_BUILD_COMPAT)
  return()
endif()

add_library(ulna_armnn_tools OBJECT tools/flags.cpp)
target_include_directories(ulna_armnn_tools PUBLIC ../common src)
target_link_libraries(ulna_armnn_tools PUBLIC ulna::armnn ulna::ulna ulna_internal ulna_tools_common)
target_compile_options(ulna_armnn_tools PUBLIC -O0)
add_executable(ArmnnConverter tools/armnn_converter.cpp)
add_executable(ExecuteNetwork tools/execute_network.cpp tools/tensor_text.cpp)
foreach(tool ArmnnConverter ExecuteNetwork)
  target_link_libraries(${tool} PRIVATE ulna_armnn_tools)
endforeach()

# Programs as Arm NN's users write them, in C++17. The tests in test_armnn_*.py run the first two.
if(ULNA_BUILD_TESTS)
  foreach(program layers newer_layers api_test)
    add_executable(armnn_${program} tests/${program}.cpp)
    set_target_properties(armnn_${program} PROPERTIES CXX_STANDARD 17)
    target_compile_options(armnn_${program} PRIVATE -O0)
    target_link_libraries(armnn_${program} PRIVATE ulna::armnn ulna_warnings)
  endforeach()
  target_sources(armnn_api_test PRIVATE tests/backend_test.cpp)
  target_link_libraries(armnn_api_test PRIVATE ulna_googletest)
  add_test(NAME ArmnnApi COMMAND armnn_api_test)
  set_tests_properties(ArmnnApi PROPERTIES ENVIRONMENT ULNA_CACHE=off ENVIRONMENT_MODIFICATION PATH=path_list_append:${tosa_tools})
endif()

# What moves Arm NN's users over. docs/migrating-from-armnn.md is its manual.
set(armnn_includes $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/armnn/include>
                   $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/formats/armnn/api>)

# The Python package brings the delegate too.
if(ULNA_BUILD_COMPAT OR ULNA_BUILD_PYTHON)
  add_library(ulna_vocabulary OBJECT common/vocabulary.cpp)
  target_include_directories(ulna_vocabulary PUBLIC common)
  target_link_libraries(ulna_vocabulary PRIVATE ulna::ulna ulna_warnings)
  set_target_properties(ulna_vocabulary PROPERTIES CXX_VISIBILITY_PRESET hidden)
  add_subdirectory(delegate)
endif()
if(ULNA_BUILD_COMPAT OR ULNA_BUILD_PYTHON OR ULNA_BUILD_CLI)
  add_subdirectory(armnn)
endif()

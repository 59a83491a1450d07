# The Python package's own interpreter takes the same options.
add_library(ulna_delegate_settings OBJECT settings.cpp)
target_include_directories(ulna_delegate_settings INTERFACE .)
target_link_libraries(ulna_delegate_settings PRIVATE ulna::ulna ulna_vocabulary ulna_warnings)
set_target_properties(ulna_delegate_settings PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_library(ulna_delegate SHARED claim.cpp kernel.cpp offer.cpp operator_options.cpp plugin.cpp)
add_library(ulna::delegate ALIAS ulna_delegate)
target_include_directories(ulna_delegate INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> ${armnn_includes})
target_compile_features(ulna_delegate INTERFACE cxx_std_17)
# The delegate writes what Ulna's reader reads, so they share a schema. It uses nothing else of src/.
target_include_directories(ulna_delegate SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
add_dependencies(ulna_delegate ulna_generated)
target_link_libraries(ulna_delegate PRIVATE ulna::armnn ulna::ulna ulna_delegate_settings ulna_vocabulary ulna_header_libraries
                      ulna_warnings)
# It loads dynamic backends through Arm NN's library.
target_include_directories(ulna_delegate PRIVATE ../armnn/backends)
set_target_properties(ulna_delegate PROPERTIES EXPORT_NAME delegate CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# LiteRT may unload the library, but the pool's threads live as long as the process.
target_link_options(ulna_delegate PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)

if(TARGET ulna_python)
  add_dependencies(ulna_python ulna_delegate)
  target_link_libraries(ulna_python PRIVATE ulna_delegate_settings ulna_vocabulary)
  set_target_properties(ulna_delegate PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/ulna)
endif()

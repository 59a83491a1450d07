# Whatever the test driver does not define is found in the real library, which it depends on.
find_library(ULNA_OPENCL_LOADER libOpenCL.so.1)
if(ULNA_OPENCL_LOADER)
  add_library(ulna_test_driver MODULE driver.cpp)
  target_link_libraries(ulna_test_driver PRIVATE ulna_warnings ${ULNA_OPENCL_LOADER} ${CMAKE_DL_LIBS})
  target_link_options(ulna_test_driver PRIVATE LINKER:--no-as-needed LINKER:-Bsymbolic)
  set_target_properties(ulna_test_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

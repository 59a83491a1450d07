include(${PROJECT_SOURCE_DIR}/cmake/decoders.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ulna_cli ${sources})
ulna_compile_by_folder(ulna_cli)
set_target_properties(ulna_cli PROPERTIES OUTPUT_NAME ulna)
target_link_libraries(ulna_cli PRIVATE ulna::ulna ulna_armnn_raise ulna_tools_common ulna_decoders ulna_header_libraries ulna_warnings)
target_include_directories(ulna_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# It does not run long enough to repay the time that optimizing its templates takes.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

set(pages ${PROJECT_BINARY_DIR}/generated/cli/pages.h)
ulna_embed_files(${pages} ulna::cli ${CMAKE_CURRENT_SOURCE_DIR}/profile.html)
add_custom_target(ulna_pages DEPENDS ${pages})
add_dependencies(ulna_generated ulna_pages)
target_include_directories(ulna_cli SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated/cli)

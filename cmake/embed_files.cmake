# ulna_embed_files(HEADER NAMESPACE FILE...) writes a header in which `embedded_files` lists each file's text
# under its name without the ending. The build runs this file again as a script to do it.
function(ulna_embed_files header namespace)
  add_custom_command(OUTPUT ${header} DEPENDS ${ARGN} VERBATIM
                     COMMAND ${CMAKE_COMMAND} "-DFILES=${ARGN}" -DNAMESPACE=${namespace} -DOUTPUT=${header}
                             -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  foreach(file IN LISTS FILES)
    cmake_path(GET file STEM name)
    file(READ ${file} text)
    string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(WRITE ${OUTPUT} "#include <array>\n#include <string_view>\n#include <utility>\nnamespace ${NAMESPACE} {\n"
       "inline constexpr auto embedded_files = std::to_array<std::pair<std::string_view, std::string_view>>({\n${entries}});\n}\n")
endif()

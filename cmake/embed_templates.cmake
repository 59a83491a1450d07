# Writes OUTPUT, a header that holds the text of FILES under their names.
set(header "#include <array>\n#include <string_view>\n\nnamespace ulna::opencl {\n\n")
string(APPEND header "inline constexpr auto templates = std::to_array<std::pair<std::string_view, std::string_view>>({\n")
foreach(file IN LISTS FILES)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND header "{\"${name}\", R\"template(${text})template\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${header}});\n\n}\n")

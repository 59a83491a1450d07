# cmake -DHEADERS=... -DOUTPUT=... -P exported_symbols.cmake
# Writes the linker's version script for libulna.so: the functions that the public headers declare, and no others.
# It relies on clang-format, which starts a free function in the first column and a member in the third.

# A name as the Itanium ABI writes it, after its length.
function(mangle name result)
  string(LENGTH "${name}" length)
  if(name STREQUAL "operator")
    set(${result} "[a-z][a-zA-Z]E" PARENT_SCOPE)
  else()
    set(${result} "${length}${name}" PARENT_SCOPE)
  endif()
endfunction()

set(patterns "ulna_*")
foreach(header IN LISTS HEADERS)
  file(READ ${header} text)
  # These would upset CMake's lists.
  string(REGEX REPLACE "//[^\n]*|[][;]" "" text "${text}")
  string(REPLACE "\n" ";" lines "${text}")
  set(space "")
  set(class "")
  foreach(line IN LISTS lines)
    if(line MATCHES "^namespace (ulna)(::([a-z_]+))? {")
      mangle("${CMAKE_MATCH_3}" inner)
      string(REGEX REPLACE "0$" "" space "4ulna${inner}")
    elseif(line MATCHES "^(class|struct) ([A-Za-z]+).*{$" AND space)
      mangle(${CMAKE_MATCH_2} class)
      # Constructors, destructors, operators, and what dynamic_cast and catch compare.
      list(APPEND patterns "_ZN${space}${class}[!0-9]*" "_ZNK${space}${class}[!0-9]*" "_ZT[ISV]N${space}${class}E")
    elseif(line MATCHES "^(  )?[A-Za-z_][^(]* (operator|[a-z_][a-z0-9_]*)[-+*/=]*\\(" AND space)
      set(is_member "${CMAKE_MATCH_1}")
      mangle(${CMAKE_MATCH_2} name)
      if(is_member)
        list(APPEND patterns "_ZN${space}${class}${name}*" "_ZNK${space}${class}${name}*")
      elseif(line MATCHES "^[^(]*\\(const ([A-Z][A-Za-z]+)& ")
        # The first parameter tells it from the library's own functions of that name.
        mangle(${CMAKE_MATCH_1} first)
        list(APPEND patterns "_ZN${space}${name}*RKNS_${first}E*")
      else()
        list(APPEND patterns "_ZN${space}${name}*")
      endif()
    endif()
  endforeach()
endforeach()
list(REMOVE_DUPLICATES patterns)
list(JOIN patterns ";\n    " patterns)
file(WRITE ${OUTPUT} "{\n  global:\n    ${patterns};\n  local: *;\n};\n")

# The libraries with which the command reads pictures, and the labels that a TFLite model carries. Their static
# archives are preferred, so that the command needs only the C and C++ runtimes.
include_guard(GLOBAL)
add_library(ulna_decoders INTERFACE)

# Each is a library, its header, and its package on Debian and Ubuntu. A library comes before those that it uses.
set(decoders
    jpeg jpeglib.h libjpeg-dev
    png png.h libpng-dev
    webpdemux webp/demux.h libwebp-dev
    webp webp/decode.h libwebp-dev
    gif gif_lib.h libgif-dev
    minizip minizip/unzip.h libminizip-dev
    z zlib.h zlib1g-dev)

if(ULNA_FETCH_PACKAGES)
  set(sysroot ${PROJECT_BINARY_DIR}/sysroot)
  set(packages ${decoders})
  list(FILTER packages INCLUDE REGEX "-dev$")
  list(REMOVE_DUPLICATES packages)
  # Dependencies are not fetched, and libjpeg-dev holds nothing itself.
  list(TRANSFORM packages REPLACE libjpeg-dev libjpeg62-turbo-dev)
  execute_process(COMMAND ${ULNA_FETCH_PACKAGES} ${sysroot} ${packages} COMMAND_ERROR_IS_FATAL ANY)
  set(CMAKE_FIND_ROOT_PATH ${sysroot})
  set(only_there ONLY_CMAKE_FIND_ROOT_PATH)
  # jconfig.h differs between architectures.
  target_include_directories(ulna_decoders SYSTEM INTERFACE ${sysroot}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
endif()

while(decoders)
  list(POP_FRONT decoders name header package)
  find_path(ULNA_${name}_INCLUDE_DIR ${header} ${only_there})
  find_library(ULNA_${name}_LIBRARY NAMES lib${name}.a ${name} ${only_there})
  # Only a compiler knows where its architecture's libraries are.
  if(NOT ULNA_${name}_INCLUDE_DIR OR (CMAKE_CXX_COMPILER_LOADED AND NOT ULNA_${name}_LIBRARY))
    list(APPEND missing_packages ${package})
  endif()
  target_include_directories(ulna_decoders SYSTEM INTERFACE ${ULNA_${name}_INCLUDE_DIR})
  target_link_libraries(ulna_decoders INTERFACE ${ULNA_${name}_LIBRARY})
endwhile()

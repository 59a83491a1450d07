# Writes OUTPUT, a header that holds a hash of FILES.
foreach(file IN LISTS FILES)
  file(SHA256 ${file} hash)
  string(SHA256 all "${all}${hash}")
endforeach()
file(WRITE ${OUTPUT} "#define ULNA_SOURCE_HASH \"${all}\"\n")

# What a wheel, `cmake --install` and `cpack` give. docs/installing.md describes it.
if(SKBUILD)
  install(TARGETS ulna_python ulna_delegate LIBRARY DESTINATION ulna)
  install(TARGETS ulna_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  # scikit-build-core drops every folder named *.dist-info, whatever it is told. So the metadata of ulna.compat's
  # stand-ins goes in under the older names, which Python reads as well.
  file(GLOB_RECURSE metadata RELATIVE ${PROJECT_SOURCE_DIR}/python python/ulna/*)
  list(FILTER metadata INCLUDE REGEX [.]dist-info/)
  foreach(file IN LISTS metadata)
    string(REPLACE .dist-info/ .egg-info/ renamed ${file})
    string(REPLACE /METADATA /PKG-INFO renamed ${renamed})
    cmake_path(GET renamed PARENT_PATH folder)
    cmake_path(GET renamed FILENAME name)
    install(FILES python/${file} DESTINATION ${folder} RENAME ${name})
  endforeach()
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Paths are from the file's own folder, so that the tree can be moved, or installed with --prefix.
function(ulna_install_pkg_config name description headers libraries)
  file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@to_headers@@headers@

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} @libraries@
Libs.private: -lstdc++ -lm -pthread -ldl
]])
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install(TARGETS ulna ulna_shared EXPORT ulna INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ulna TYPE INCLUDE PATTERN unstable EXCLUDE)
install(FILES LICENSE TYPE DOC)
ulna_install_pkg_config(ulna "${PROJECT_DESCRIPTION}" "" -lulna)
if(ULNA_BUILD_CLI)
  install(TARGETS ulna_cli)
endif()

# All that has one of Arm NN's names is in a folder called ulna-armnn, so that it can stand beside the real one.
if(ULNA_BUILD_COMPAT)
  set(armnn_headers ${CMAKE_INSTALL_INCLUDEDIR}/ulna-armnn)
  install(TARGETS ulna_armnn ulna_delegate EXPORT ulna INCLUDES DESTINATION ${armnn_headers})
  install(DIRECTORY compat/armnn/include/ compat/delegate/include/ src/formats/armnn/api/ DESTINATION ${armnn_headers})
  install(TARGETS ArmnnConverter ExecuteNetwork DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/ulna-armnn)
  # It needs the list of layers, which the shared library does not export.
  ulna_install_pkg_config(ulna-armnn "Arm NN's C++ API on Ulna" /ulna-armnn "-lulna_armnn -l:libulna.a -pthread -ldl")
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/ulna)
install(EXPORT ulna NAMESPACE ulna:: FILE ulnaTargets.cmake DESTINATION ${package})
file(CONFIGURE OUTPUT ulnaConfig.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/ulnaTargets.cmake)
]])
# A program that works with one release works with every later one.
write_basic_package_version_file(ulnaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ulnaConfig.cmake ${PROJECT_BINARY_DIR}/ulnaConfigVersion.cmake DESTINATION ${package})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Ulna project")
set(CPACK_PACKAGE_DESCRIPTION "Runs TFLite, ONNX and Arm NN models. It has the ulna command, the libraries and their headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS ocl-icd-libopencl1)
include(CPack)

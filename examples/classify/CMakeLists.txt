cmake_minimum_required(VERSION 3.25)
project(classify LANGUAGES CXX)

find_package(ulna REQUIRED)
# Debian's libstb-dev has it.
find_path(STB_INCLUDE_DIR stb/stb_image.h REQUIRED)

add_executable(classify classify.cpp)
target_include_directories(classify SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(classify PRIVATE ulna::ulna)

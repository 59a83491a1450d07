cmake_minimum_required(VERSION 3.25)
project(toy_backend LANGUAGES CXX)

find_package(ulna REQUIRED)

add_library(Example_Toy_backend MODULE toy_backend.cpp)
set_target_properties(Example_Toy_backend PROPERTIES PREFIX "")
target_compile_features(Example_Toy_backend PRIVATE cxx_std_17)
# It needs the headers, and links to nothing.
target_include_directories(Example_Toy_backend PRIVATE $<TARGET_PROPERTY:ulna::armnn,INTERFACE_INCLUDE_DIRECTORIES>)

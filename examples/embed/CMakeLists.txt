cmake_minimum_required(VERSION 3.24)
project(detect LANGUAGES CXX)

find_package(lungo REQUIRED)
add_executable(detect detect.cpp)
target_link_libraries(detect PRIVATE lungo::lungo)

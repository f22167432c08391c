cmake_minimum_required(VERSION 3.24)
project(count LANGUAGES CXX)

find_package(lungo REQUIRED)
add_executable(count count.cpp)
target_link_libraries(count PRIVATE lungo::runtime)

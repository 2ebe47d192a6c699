# A project of its own, which uses an installed sprat:
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples
cmake_minimum_required(VERSION 3.21)
project(sprat_examples LANGUAGES C CXX)
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)

find_package(sprat 0.1 REQUIRED)

add_executable(run run.c)
target_link_libraries(run PRIVATE sprat::runtime)

add_executable(memfd_weights memfd_weights.c)
target_link_libraries(memfd_weights PRIVATE sprat::runtime_static)

add_executable(compile_and_run compile_and_run.cpp)
target_link_libraries(compile_and_run PRIVATE sprat::sprat)

add_executable(self_test self_test.c)
target_link_libraries(self_test PRIVATE sprat::runtime)

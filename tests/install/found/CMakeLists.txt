# A user's project, with Headrace installed.
cmake_minimum_required(VERSION 3.25)
project(found LANGUAGES CXX)

find_package(headrace REQUIRED)
add_executable(my_trainer ../pipeline.cc)
target_link_libraries(my_trainer PRIVATE headrace::headrace)

find_package(headrace REQUIRED COMPONENTS core)
add_executable(squares ../../../examples/squares.cc)
target_link_libraries(squares PRIVATE headrace::core)

find_package(headrace QUIET COMPONENTS sound)
if(headrace_FOUND)
  message(FATAL_ERROR "A part that does not exist was found")
endif()

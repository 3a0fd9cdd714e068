# cmake -S examples/libtorch -B build/libtorch -DCMAKE_PREFIX_PATH=/path/to/libtorch
cmake_minimum_required(VERSION 3.25)
project(libtorch_example LANGUAGES CXX)

set(HEADRACE_AUDIO OFF)
set(HEADRACE_IMAGE OFF)
set(HEADRACE_IO OFF)
set(HEADRACE_TEXT OFF)
add_subdirectory(../.. headrace)
find_package(Torch REQUIRED)

add_executable(train train.cc)
target_link_libraries(train PRIVATE headrace::headrace ${TORCH_LIBRARIES})

find_package(benchmark REQUIRED)
find_package(JPEG REQUIRED)

set(support ${PROJECT_SOURCE_DIR}/tests/support)
headrace_program(headrace_bench arrays.cc photos.cc resume.cc runtime.cc starvation.cc
  ${support}/allocations.cc ${support}/photos.cc)
target_include_directories(headrace_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(headrace_bench PRIVATE headrace::starve benchmark::benchmark_main JPEG::JPEG)
if(HEADRACE_CUDA)
  target_sources(headrace_bench PRIVATE staging.cc)
  target_link_libraries(headrace_bench PRIVATE CUDA::cudart_static)
endif()

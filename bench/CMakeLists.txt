find_package(benchmark REQUIRED)

set(HEADRACE_UNITY_BUILD OFF)  # The counting operator new must not be inlined.
set(support ${PROJECT_SOURCE_DIR}/tests/support)
headrace_program(headrace_bench arrays.cc photos.cc resume.cc runtime.cc starvation.cc storage.cc
  ${support}/allocations.cc ${support}/photos.cc ${support}/storage.cc)
target_link_options(headrace_bench PRIVATE LINKER:--wrap=open,--wrap=pread)
target_include_directories(headrace_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(headrace_bench PRIVATE headrace_starve benchmark::benchmark_main JPEG::JPEG)
if(HEADRACE_CUDA)
  target_sources(headrace_bench PRIVATE staging.cc)
  target_link_libraries(headrace_bench PRIVATE CUDA::cudart_static)
endif()

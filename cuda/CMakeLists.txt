set(HEADRACE_UNITY_BUILD OFF)  # Tests replace its objects one at a time.
headrace_library(cuda device_block.cc gpu.cc runtime.cc staging.cc standardize.cu)
target_include_directories(headrace_cuda PRIVATE ${PROJECT_SOURCE_DIR})
# The static runtime lets a program start on a machine with no driver, and run beside another copy.
target_link_libraries(headrace_cuda PUBLIC headrace_core PRIVATE CUDA::cudart_static)

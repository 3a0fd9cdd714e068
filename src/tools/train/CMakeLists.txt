# oneDNN's own CMake package asks for OpenCL's headers, which the CPU engine does not need.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

headrace_sources(sources .)
headrace_library(train ${sources})
target_include_directories(headrace_train SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(headrace_train PUBLIC headrace_all headrace_report
  PRIVATE ${DNNL_LIBRARY} OpenMP::OpenMP_CXX PNG::PNG absl::flat_hash_map)
target_compile_definitions(headrace_train INTERFACE HEADRACE_TRAINER)
# Either would keep loops with a root or a choice in them from being vectorised.
set_source_files_properties(backend/cpu_jobs.cc PROPERTIES COMPILE_OPTIONS "-fno-math-errno;-fno-trapping-math")

set(sources ${PROJECT_SOURCE_DIR}/cuda/tools/train)
# Each backend has kernels of the same names.
set_source_files_properties(backend/onednn_backend.cc ${sources}/library_kernels.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(HEADRACE_CUDA)
  target_link_libraries(headrace_train PUBLIC CUDA::cudart_static)
endif()

if(HEADRACE_CUDNN)
  target_sources(headrace_train PRIVATE ${sources}/batch_norm.cc ${sources}/convolution.cc
    ${sources}/cudnn_backend.cc ${sources}/descriptors.cc ${sources}/gpu.cc ${sources}/kernels.cu
    ${sources}/library_kernels.cc)
  target_compile_definitions(headrace_train PUBLIC HEADRACE_CUDNN)
  target_include_directories(headrace_train PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(headrace_train SYSTEM PUBLIC ${CUDNN_INCLUDE_DIR})
  target_link_libraries(headrace_train PUBLIC ${CUDNN_LIBRARY} CUDA::cublas)
  if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
    target_sources(headrace_train PRIVATE ${sources}/nccl.cc)
    target_compile_definitions(headrace_train PUBLIC HEADRACE_NCCL)
    target_include_directories(headrace_train SYSTEM PUBLIC ${NCCL_INCLUDE_DIR})
    target_link_libraries(headrace_train PUBLIC ${NCCL_LIBRARY})
  endif()
endif()

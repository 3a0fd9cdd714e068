# oneDNN's own CMake package asks for OpenCL's headers, which the CPU engine does not need.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)

headrace_library(train
  backend.cc
  image_data.cc
  layers.cc
  models.cc
  network.cc
  onednn_backend.cc
  splits.cc
  text_data.cc
  trainer.cc
)
target_include_directories(headrace_train SYSTEM PRIVATE ${DNNL_INCLUDE_DIR})
target_link_libraries(headrace_train PUBLIC headrace::headrace PRIVATE ${DNNL_LIBRARY} absl::flat_hash_map)

if(HEADRACE_CUDNN)
  set(sources ${PROJECT_SOURCE_DIR}/cuda/train)
  target_sources(headrace_train PRIVATE
    ${sources}/cudnn_backend.cc ${sources}/descriptors.cc ${sources}/kernels.cu)
  target_compile_definitions(headrace_train PUBLIC HEADRACE_CUDNN)
  target_include_directories(headrace_train PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(headrace_train SYSTEM PUBLIC ${CUDNN_INCLUDE_DIR})
  target_link_libraries(headrace_train PUBLIC ${CUDNN_LIBRARY} CUDA::cublas CUDA::cudart_static)
endif()

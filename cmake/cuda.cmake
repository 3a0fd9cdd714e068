# Finds what there is of CUDA. Staging needs only the runtime. The starvation benchmarks also need
# nvcc, and the trainer cuDNN as well.
find_package(CUDAToolkit 12 QUIET)
option(HEADRACE_CUDA "Build staging to NVIDIA GPUs" ${CUDAToolkit_FOUND})

set(HEADRACE_NVCC OFF)
if(HEADRACE_CUDA AND CUDAToolkit_NVCC_EXECUTABLE AND (HEADRACE_TRAINER OR HEADRACE_BENCHMARKS))
  set(HEADRACE_NVCC ON)
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    # Machine code from Turing to Hopper, and PTX that later GPUs compile.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  enable_language(CUDA)
endif()

set(HEADRACE_CUDNN OFF)
if(HEADRACE_CUDA AND HEADRACE_TRAINER)
  find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  find_library(CUDNN_LIBRARY NAMES libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR})
  if(CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY AND HEADRACE_NVCC AND TARGET CUDA::cublas)
    set(HEADRACE_CUDNN ON)
  else()
    message(STATUS "cuDNN 9, cuBLAS or nvcc is missing, so the trainer will use the CPU only")
  endif()
endif()

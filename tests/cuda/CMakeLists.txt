find_package(CUDAToolkit REQUIRED)
set(unity ${HEADRACE_UNITY_BUILD})
set(HEADRACE_UNITY_BUILD OFF)  # Some of these programs replace one object of a library.

headrace_test(gpu_test SOURCES gpu_test.cc LIBRARIES headrace_all CUDA::cudart_static)

# The real staging code, linked against the stand-in for the runtime.
function(against_fake_runtime target)
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE headrace_test_support)
endfunction()

# A .cu file that one of the target's sources includes runs on the CPU. A load or a store that is not
# aligned stops it, as it would stop a GPU.
function(with_kernels_on_cpu target)
  target_include_directories(${target} BEFORE PRIVATE shim)
  target_compile_options(${target} PRIVATE -fsanitize=alignment -fsanitize-undefined-trap-on-error)
endfunction()

add_library(fake_runtime OBJECT fake_runtime.cc)
headrace_test_settings(fake_runtime)
against_fake_runtime(fake_runtime)
add_library(standardize_on_cpu OBJECT standardize_on_cpu.cc)
headrace_settings(standardize_on_cpu)
against_fake_runtime(standardize_on_cpu)
with_kernels_on_cpu(standardize_on_cpu)
# The linker takes these objects before it looks in the libraries, which have the real ones.
set(fake_gpu $<TARGET_OBJECTS:fake_runtime> $<TARGET_OBJECTS:standardize_on_cpu>)

add_library(staging_cases OBJECT staging_test.cc)
headrace_test_settings(staging_cases)
against_fake_runtime(staging_cases)
headrace_test(staging_test SOURCES $<TARGET_OBJECTS:staging_cases> ${fake_gpu} LIBRARIES headrace_all)

if(HEADRACE_SANITIZE)
  return()
endif()

if(HEADRACE_CUDNN)
  add_library(jobs_on_cpu OBJECT jobs_on_cpu.cc)
  headrace_test_settings(jobs_on_cpu)
  against_fake_runtime(jobs_on_cpu)
  with_kernels_on_cpu(jobs_on_cpu)
  headrace_test(fake_trainer_test PREFIX OnTheStandIn.
    SOURCES fake_cublas.cc fake_cudnn.cc fake_trainer_test.cc ${fake_gpu}
    LIBRARIES jobs_on_cpu gpu_trainer_cases)
  set_target_properties(fake_trainer_test PROPERTIES UNITY_BUILD ${unity})
  if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
    target_sources(fake_trainer_test PRIVATE fake_nccl.cc)
    target_include_directories(fake_trainer_test SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  endif()
endif()

# The Python package on the stand-in, with models of how PyTorch and JAX treat a GPU's memory.
if(HEADRACE_PYTHON)
  add_library(fake_python MODULE python_hooks.cc $<TARGET_OBJECTS:headrace_python> ${fake_gpu})
  headrace_test_settings(fake_python)
  target_include_directories(fake_python PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(fake_python SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(fake_python PRIVATE nanobind-static headrace_all)
  set_target_properties(fake_python PROPERTIES PREFIX "")
  headrace_python_package(fake_python ${CMAKE_CURRENT_BINARY_DIR}/python)
  add_test(NAME python_on_the_stand_in WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${Python_EXECUTABLE} -m pytest -q -p fake_gpu tests/python/test_gpu.py tests/cuda/test_models.py)
  set_tests_properties(python_on_the_stand_in PROPERTIES FAIL_REGULAR_EXPRESSION skipped
    ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/frameworks)
endif()

add_library(nvtx_recorder MODULE nvtx_recorder.cc)
headrace_settings(nvtx_recorder)
target_include_directories(nvtx_recorder SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
add_test(NAME nvtx_ranges COMMAND example_explain)
set_tests_properties(nvtx_ranges PROPERTIES
  ENVIRONMENT NVTX_INJECTION64_PATH=$<TARGET_FILE:nvtx_recorder>
  PASS_REGULAR_EXPRESSION "^start next\npush batch.4.\npush map\npush range[^\n]*\npop\npop\n.*pop\nend\n")

# For each wait in the staging code, a copy of the tests in which that one call does nothing. It
# must fail. The copy's definitions take the place of those in headrace_cuda.
set(staging ${PROJECT_SOURCE_DIR}/cuda)
set(wait "cuda(StreamWaitEvent|EventSynchronize|StreamSynchronize)\\(")
foreach(name device_block staging)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${staging}/${name}.cc)
  file(READ ${staging}/${name}.cc after)
  set(before "")
  set(number 0)
  while(after MATCHES "${wait}")
    set(call ${CMAKE_MATCH_0})
    string(FIND "${after}" ${call} start)
    string(SUBSTRING "${after}" 0 ${start} skipped)
    string(LENGTH "${skipped}${call}" end)
    string(SUBSTRING "${after}" ${end} -1 after)
    math(EXPR number "${number} + 1")
    set(mutant ${name}_without_wait_${number})
    set(source "${before}${skipped}[](auto...) { return cudaSuccess; }(${after}")
    file(CONFIGURE OUTPUT ${mutant}.cc CONTENT "@source@" @ONLY)
    string(APPEND before "${skipped}${call}")

    add_executable(${mutant} ${CMAKE_CURRENT_BINARY_DIR}/${mutant}.cc $<TARGET_OBJECTS:staging_cases> ${fake_gpu})
    headrace_test_settings(${mutant})
    against_fake_runtime(${mutant})
    target_link_libraries(${mutant} PRIVATE headrace_all absl::str_format)
    set_target_properties(${mutant} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} EXPORT_COMPILE_COMMANDS OFF)
    add_test(NAME ${mutant}_fails COMMAND ${mutant} --gtest_brief=1 --gtest_fail_fast)
    set_tests_properties(${mutant}_fails PROPERTIES PASS_REGULAR_EXPRESSION "FAILED  \\]" TIMEOUT 300)
  endwhile()
endforeach()

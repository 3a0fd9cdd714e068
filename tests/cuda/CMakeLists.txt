find_package(CUDAToolkit REQUIRED)
set(HEADRACE_UNITY_BUILD OFF)  # Some of these programs replace one object of a library.

headrace_test(gpu_test SOURCES gpu_test.cc LIBRARIES headrace_all CUDA::cudart_static)

# The real staging code, linked against the stand-in for the runtime.
function(against_fake_runtime target)
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE headrace_test_support)
endfunction()

set(staging ${PROJECT_SOURCE_DIR}/cuda)
add_library(staging_cases OBJECT fake_runtime.cc staging_test.cc)
headrace_settings(staging_cases)
against_fake_runtime(staging_cases)
add_library(staging_code STATIC
  ${staging}/device_block.cc ${staging}/gpu.cc ${staging}/runtime.cc ${staging}/staging.cc)
headrace_settings(staging_code)
against_fake_runtime(staging_code)
headrace_test(staging_test SOURCES $<TARGET_OBJECTS:staging_cases> LIBRARIES staging_code headrace_image)

if(HEADRACE_SANITIZE)
  return()
endif()

add_library(nvtx_recorder MODULE nvtx_recorder.cc)
headrace_settings(nvtx_recorder)
target_include_directories(nvtx_recorder SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
add_test(NAME nvtx_ranges COMMAND example_explain)
set_tests_properties(nvtx_ranges PROPERTIES
  ENVIRONMENT NVTX_INJECTION64_PATH=$<TARGET_FILE:nvtx_recorder>
  PASS_REGULAR_EXPRESSION "^start next\npush batch.4.\npush map\npush range[^\n]*\npop\npop\n.*pop\nend\n")

# For each wait in the staging code, a copy of the tests in which that one call does nothing. It
# must fail. The copy's definitions take the place of those in staging_code.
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

    headrace_program(${mutant} ${CMAKE_CURRENT_BINARY_DIR}/${mutant}.cc $<TARGET_OBJECTS:staging_cases>)
    against_fake_runtime(${mutant})
    target_link_libraries(${mutant} PRIVATE staging_code headrace_image)
    set_target_properties(${mutant} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} EXPORT_COMPILE_COMMANDS OFF)
    add_test(NAME ${mutant}_fails COMMAND ${mutant} --gtest_brief=1 --gtest_fail_fast)
    set_tests_properties(${mutant}_fails PROPERTIES PASS_REGULAR_EXPRESSION "FAILED  \\]" TIMEOUT 300)
  endwhile()
endforeach()

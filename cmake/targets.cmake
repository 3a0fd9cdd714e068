# The settings that every target of this project has, and that none passes on to its users.
function(headrace_settings target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
    UNITY_BUILD ${HEADRACE_UNITY_BUILD} UNITY_BUILD_BATCH_SIZE ${HEADRACE_UNITY_FILES})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # Fused multiply-adds round differently, and only some processors have them.
  set(options -ffp-contract=off -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    list(APPEND options -Wthread-safety)
  else()
    list(APPEND options -fno-semantic-interposition)
    if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
      list(APPEND options -Wno-dangling-reference)  # It suspects any call that is given a temporary.
    endif()
    if(HEADRACE_UNITY_BUILD)
      list(APPEND options -Wno-subobject-linkage)  # It takes the included files for headers.
    endif()
  endif()
  if(HEADRACE_WERROR)
    list(APPEND options -Werror)
  endif()
  if(HEADRACE_SANITIZE)
    list(APPEND options -fsanitize=${HEADRACE_SANITIZE} -fno-sanitize-recover=all)
    # With GCC's sanitizers, this warning gives false alarms for std::optional.
    list(APPEND options $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    target_link_options(${target} PRIVATE -fsanitize=${HEADRACE_SANITIZE})
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${options}>")
endfunction()

function(headrace_provides_api target)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endfunction()

# Sets `result` to the .cc files in the folders that follow, at any depth.
function(headrace_sources result)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${patterns})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# headrace_library(core a.cc b.cc) makes headrace_core.
function(headrace_library name)
  add_library(headrace_${name} STATIC ${ARGN})
  headrace_settings(headrace_${name})
  headrace_provides_api(headrace_${name})
  # The public headers make what they declare visible.
  set_target_properties(headrace_${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_link_libraries(headrace_${name} PRIVATE absl::strings absl::str_format)
endfunction()

function(headrace_program name)
  add_executable(${name} ${ARGN})
  headrace_settings(${name})
  target_link_libraries(${name} PRIVATE absl::strings absl::str_format)
endfunction()

set(HEADRACE_UNITY_BUILD OFF)  # Abseil tells the commands' flags apart by their files.
headrace_program(headrace doctor.cc index.cc inspect.cc main.cc starve.cc train.cc)
target_compile_definitions(headrace PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(headrace PRIVATE headrace_inspect headrace_starve headrace_train
  absl::flags absl::flags_parse absl::flags_reflection)
if(HEADRACE_HTTP)
  target_compile_definitions(headrace PRIVATE HEADRACE_HTTP)
endif()

headrace_library(inspect audio_report.cc example_fields.cc open.cc report.cc)
target_include_directories(headrace_inspect SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(headrace_inspect PUBLIC headrace_io PRIVATE headrace_audio)

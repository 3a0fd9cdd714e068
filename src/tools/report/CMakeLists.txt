headrace_library(report markup.cc)

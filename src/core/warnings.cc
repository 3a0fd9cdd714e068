#include "core/warnings.h"

#include <cstdio>

namespace headrace::internal {
namespace {

std::atomic<void (*)(const std::string&)> current_handler = nullptr;

}  // namespace

void warn(const std::string& message) {
  if (const auto handler = current_handler.load()) return handler(message);
  std::fprintf(stderr, "headrace: warning: %s\n", message.c_str());
}

void set_warning_handler(void (*handler)(const std::string&)) { current_handler = handler; }

}  // namespace headrace::internal

// Telling the user of something that is probably a mistake, but is not an error.
#pragma once

#include <atomic>
#include <string>

namespace headrace::internal {

// Writes a line to standard error, or passes it to the handler. Safe on any thread.
void warn(const std::string& message);

// The handler is called on any thread, perhaps the pool's, so it must not wait. Null removes it.
void set_warning_handler(void (*handler)(const std::string& message));

// Passes on only the first warning that it is given.
class WarnOnce {
 public:
  void operator()(const std::string& message) const {
    if (!warned_.test_and_set()) warn(message);
  }

 private:
  mutable std::atomic_flag warned_;
};

}  // namespace headrace::internal

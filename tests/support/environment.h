#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace headrace::testing {

// Sets variables, as in "A=1 B=2", and unsets them at its end. No other thread may be running.
class Environment {
 public:
  explicit Environment(const std::string& settings) {
    for (const auto setting : absl::StrSplit(settings, ' ', absl::SkipEmpty())) {
      const std::pair<std::string, std::string> parts = absl::StrSplit(setting, '=');
      setenv(names_.emplace_back(parts.first).c_str(), parts.second.c_str(), 1);
    }
  }
  Environment(const Environment&) = delete;

  ~Environment() {
    for (const std::string& name : names_) unsetenv(name.c_str());
  }

 private:
  std::vector<std::string> names_;
};

}  // namespace headrace::testing

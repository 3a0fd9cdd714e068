// How a source is told which files to read.
#pragma once

#include <concepts>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace headrace {

// A path, a shell pattern such as "train/*.jpg" or "train-{000..127}.tar", or a list of either.
class Files {
 public:
  template <std::convertible_to<std::filesystem::path> T>
  Files(const T& pattern) : patterns_{std::filesystem::path(pattern).string()} {}
  Files(std::initializer_list<std::string> patterns) : patterns_(patterns) {}
  Files(std::vector<std::string> patterns) : patterns_(std::move(patterns)) {}

  const std::vector<std::string>& patterns() const { return patterns_; }

 private:
  std::vector<std::string> patterns_;
};

}  // namespace headrace
#pragma GCC visibility pop

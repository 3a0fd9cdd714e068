// Every parser, as a function of bytes.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace headrace::testing {

struct FuzzTarget {
  // Whatever the bytes, it must return or throw an Error.
  std::function<void(const std::string&)> parse;

  // Sound inputs to start from.
  std::vector<std::string> seeds;
};

const std::map<std::string, FuzzTarget>& fuzz_targets();

}  // namespace headrace::testing

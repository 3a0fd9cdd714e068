// The workloads of `headrace starve`.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/system/clocks.h"
#include "headrace/tensor.h"

namespace headrace::starve {

using internal::Seconds;

// A producer, and the step that it has to keep up with.
struct Case {
  std::string name;
  std::string description;
  Seconds step;
  std::function<Tensor(std::int64_t index)> make;  // Thread-safe.
  bool waits = false;                              // Whether it sleeps rather than computes.
};

std::vector<std::string> case_names();

// Throws if there is no such case. It may time the producer, to set the step.
Case make_case(const std::string& name);

}  // namespace headrace::starve

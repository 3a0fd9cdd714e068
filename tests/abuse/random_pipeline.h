#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "tests/support/conformance.h"

namespace headrace::testing {

// What the functions of a random pipeline share. Their results refer to it too, so its count of
// owners shows whether any function or element has been leaked.
struct Weather {
  std::atomic<bool> delays = false;  // Whether calls now and then take their time.
};

// A dataset of int64 scalars, some of which may fail with the cause "injected".
struct RandomPipeline {
  Dataset dataset;
  std::string description;

  // What it gives, unless a stage depends on the order of a shuffle.
  std::optional<ModelStream> model;
  bool shuffled = false;  // Then the model only says which elements there are.
};

RandomPipeline random_pipeline(Rng& rng, const std::shared_ptr<Weather>& weather);

}  // namespace headrace::testing

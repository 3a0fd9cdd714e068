#pragma once

#include <utility>

#include "runtime/node.h"

namespace headrace::internal {

// A user's function of an element, with its place among the pipeline's random stages.
template <typename Result>
class UserFunction {
 public:
  // Also describes it in `node`.
  UserFunction(Function<Result> function, Node& node)
      : call_(std::move(function.call)), stage_(node.traits.random_stages) {
    node.likeness += function.likeness;
    if (!function.random) return;
    node.identity += "(rng)";
    ++node.traits.random_stages;
  }

  // Leaves the element as it is.
  Result operator()(Item& item) const {
    Rng rng = item.key.rng(stage_);
    return call_(item.element, rng);
  }

 private:
  typename Function<Result>::Call call_;
  int stage_;
};

}  // namespace headrace::internal

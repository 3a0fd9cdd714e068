// Calling a user's function from a stage such as filter or interleave.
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
    node.identity.likeness += function.likeness;
    if (!function.random) return;
    node.identity.text += "(rng)";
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

// Whether `item` stays in the stream. If the predicate throws, the item stays as that error.
inline bool passes(const UserFunction<bool>& predicate, Item& item, std::string_view stage) {
  try {
    return item.error || predicate(item);
  } catch (...) {
    item.fail_in(stage);
    return true;
  }
}

}  // namespace headrace::internal

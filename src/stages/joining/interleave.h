// What rewrites and flat_map use of Dataset::interleave.
#pragma once

#include "stages/mapping/detail/user_function.h"

namespace headrace::internal {

// flat_map is one of these with a cycle of 1.
struct InterleaveStage final : Stage {
  InterleaveStage(UserFunction<Dataset> what, const InterleaveOptions& how)
      : function(std::move(what)), options(how) {}

  CursorPtr open(const Node& node, const Context& context) const override;

  UserFunction<Dataset> function;
  InterleaveOptions options;
  bool ordered = true;  // Set by a rewrite.
};

// Dataset::interleave, as a stage called `name`.
Dataset interleaved(const Dataset& input, std::string name, Function<Dataset> function,
                    InterleaveOptions options);

}  // namespace headrace::internal

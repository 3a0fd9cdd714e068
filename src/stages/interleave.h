#pragma once

#include "stages/user_function.h"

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

}  // namespace headrace::internal

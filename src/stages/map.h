#pragma once

#include "runtime/work.h"
#include "stages/transform.h"

namespace headrace::internal {

struct MapStage final : Stage {
  MapStage(Transform what, const Schedule& how) : transform(std::move(what)), schedule(how) {}

  CursorPtr open(const NodePtr& input, const Context& context) const override;

  Transform transform;
  Schedule schedule;
};

}  // namespace headrace::internal

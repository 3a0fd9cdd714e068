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

// Dataset::map for a function, as a stage called `name`. It takes a random sequence if `random`.
Dataset map_with(const Dataset& input, std::string name, Transform::Function function, bool random,
                 const MapOptions& options);

}  // namespace headrace::internal

#pragma once

#include "runtime/work.h"
#include "stages/transform.h"

namespace headrace::internal {

struct MapStage final : Stage {
  MapStage(Transform what, const Schedule& how, std::optional<bool> in_order = {})
      : transform(std::move(what)), schedule(how), deterministic(in_order) {}

  CursorPtr open(const Node& node, const Context& context) const override;

  Transform transform;
  Schedule schedule;
  std::optional<bool> deterministic;  // As the user gave it. A rewrite puts it in the schedule.
};

// Dataset::map for a function, as a stage called `name`.
Dataset map_with(const Dataset& input, std::string name, Function<Element> function,
                 const MapOptions& options);

// A source whose `size` elements `read` makes from their positions, in parallel.
Node indexed_source(std::string name, std::int64_t size, Transform::Native read, bool blocking);

}  // namespace headrace::internal

// What rewrites and other stages use of Dataset::map.
#pragma once

#include "runtime/work.h"
#include "stages/mapping/detail/transform.h"

namespace headrace::internal {

// About how much of its input a map takes for one task, if it takes runs of rows.
inline constexpr std::int64_t kRunBytes = 1 << 20;

struct MapStage final : Stage {
  MapStage(Transform what, const Schedule& how, std::optional<bool> in_order = {})
      : transform(std::move(what)), schedule(how), deterministic(in_order) {}

  CursorPtr open(const Node& node, const Context& context) const override;
  std::shared_ptr<const Stage> renamed(const std::string& name) const override;

  Transform transform;
  Schedule schedule;
  std::optional<bool> deterministic;  // As the user gave it. A rewrite puts it in the schedule.
  std::int64_t run_size = 0;          // Set by a rewrite: the most rows to take at once.
};

// The random numbers for a function that has not asked for any.
enum class SpareRng : std::uint8_t {
  kNone,
  // A sequence of the element's that no stage counts as its own, so later stages draw as they would
  // without it. All such functions get the same one.
  kOfElement,
};

// Dataset::map for a function, as a stage called `name`.
Dataset map_with(const Dataset& input, std::string name, Function<Element> function,
                 const MapOptions& options, SpareRng spare = SpareRng::kNone);

// Ends the description of `node`, as a map that applies `site`.
Dataset finish_map(Node node, OperationCall::Site site, const MapOptions& options);

}  // namespace headrace::internal

// What rewrites and map use of Dataset::to_device.
#pragma once

#include <memory>
#include <vector>

#include "core/memory/accelerator.h"
#include "runtime/node.h"

namespace headrace::internal {

struct ToDeviceStage final : Stage {
  CursorPtr open(const Node& node, const Context& context) const override;

  std::string name;
  std::int64_t depth = kAutotune;
  std::shared_ptr<Staging> staging;  // Null for the CPU, where the stage is only a prefetch.
  std::vector<Op> ops;               // Those that follow, each for a field of its own.
};

// Dataset::map for an operation that follows to_device.
Dataset map_on_device(const Dataset& input, const Op& op, const MapOptions& options);

}  // namespace headrace::internal

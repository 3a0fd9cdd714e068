#pragma once

#include <memory>
#include <vector>

#include "core/accelerator.h"
#include "runtime/node.h"

namespace headrace::internal {

// Staging to a GPU. For the CPU, to_device makes a prefetch instead.
struct ToDeviceStage final : Stage {
  CursorPtr open(const Node& node, const Context& context) const override;

  std::string name;
  std::int64_t depth = kAutotune;
  std::shared_ptr<Staging> staging;
  std::vector<Op> ops;  // Each a DeviceOperation, for a field of its own.
};

// Dataset::map for a DeviceOperation that follows to_device.
Dataset map_on_device(const Dataset& input, const Op& op, const MapOptions& options);

}  // namespace headrace::internal

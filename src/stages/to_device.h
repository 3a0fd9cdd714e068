#pragma once

#include <memory>

#include "core/accelerator.h"
#include "runtime/node.h"

namespace headrace::internal {

// Staging to a GPU. For the CPU, to_device makes a prefetch instead.
struct ToDeviceStage final : Stage {
  CursorPtr open(const Node& node, const Context& context) const override;

  std::string name;
  std::int64_t depth = kAutotune;
  std::unique_ptr<Staging> staging;
};

}  // namespace headrace::internal

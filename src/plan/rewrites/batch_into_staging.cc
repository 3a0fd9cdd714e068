#include "plan/plan.h"
#include "stages/batching/batch.h"
#include "stages/delivery/to_device.h"

namespace headrace::internal {
namespace {

// Returns `node` itself if no batch reaches it untouched. Pinned memory is scarce, so the search
// also stops at a shuffle, which would hold a buffer full of it.
NodePtr with_batches_in(const std::shared_ptr<BlockPool>& memory, const NodePtr& node) {
  if (const auto* batch = node->as<BatchStage>()) {
    auto pinned = std::make_shared<BatchStage>(*batch);
    pinned->memory = memory;
    pinned->schedule.on_device = true;
    return rewired(*node, node->input(), std::move(pinned));
  }
  if (!node->flow.keeps_elements()) return node;
  NodePtr input = with_batches_in(memory, node->input());
  return input == node->input() ? node : NodePtr(rewired(*node, std::move(input)));
}

}  // namespace

NodePtr batch_into_staging(const NodePtr& node) {
  const auto* to_device = node->as<ToDeviceStage>();
  if (to_device == nullptr || to_device->staging == nullptr) return node;
  return rewired(*node, with_batches_in(to_device->staging->pinned_pool(), node->input()));
}

}  // namespace headrace::internal

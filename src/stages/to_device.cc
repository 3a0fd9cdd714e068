#include "stages/to_device.h"

#include "runtime/work.h"

namespace headrace {
namespace internal {
namespace {

class UploadWork final : public Work {
 public:
  explicit UploadWork(const ToDeviceStage& stage) : stage_(stage), uploader_(stage.staging->open()) {}

  bool pull(Cursor& input, Slot& slot) override {
    if (!Work::pull(input, slot)) return false;
    // A failure here is the device's, not the element's, so it is fatal.
    if (!slot.item.error) in_stage(stage_.name, [&] { uploader_->upload(slot.item.element); });
    return true;
  }

  bool has_room() const override { return uploader_->has_room(); }

 private:
  const ToDeviceStage& stage_;
  std::unique_ptr<Uploader> uploader_;
};

}  // namespace

CursorPtr ToDeviceStage::open(const NodePtr& input, const Context& context) const {
  return open_work(std::make_unique<UploadWork>(*this), Schedule::ahead(depth), *input, context);
}

}  // namespace internal

using namespace internal;

Dataset Dataset::to_device(Device device, const ToDeviceOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("to_device(", device.name(), ")"));
  require(!node.traits.placement, node.name, "the elements have been through to_device already");
  require(options.buffer_size >= kAutotune, node.name,
          "the buffer size must be at least 0, or kAutotune");
  node.identity.clear();
  node.limit_access(Access::kStream);
  node.traits.placement = {device, options.stream};
  if (device.is_cpu()) return std::move(node).finish(Node::of(prefetch(options.buffer_size))->stage);

  auto stage = std::make_shared<ToDeviceStage>();
  stage->name = node.name;
  stage->depth = options.buffer_size;
  stage->staging = in_stage(node.name, [&] {
    return Accelerator::of(device)->make_staging(options.memory_limit.value_or(BlockPool::kNoLimit));
  });
  return std::move(node).finish(std::move(stage));
}

}  // namespace headrace

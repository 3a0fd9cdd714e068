#include "stages/to_device.h"

#include "runtime/work.h"

namespace headrace {
namespace internal {
namespace {

// Reading ahead never breaks the memory limit. An element that does not fit yet stays on the host,
// with nothing pulled after it, until the reader asks for it.
class UploadWork final : public Work {
 public:
  UploadWork(const ToDeviceStage& stage, Meter* meter)
      : stage_(stage), meter_(meter), uploader_(stage.staging->open()) {}

  bool pull(Cursor& input, Slot& slot) override {
    if (!Work::pull(input, slot)) return false;
    if (!slot.item.error && !upload(slot, false)) deferred_ = &slot;
    return true;
  }

  void finish(Slot& slot) override {
    if (deferred_ != &slot) return;
    upload(slot, true);
    deferred_ = nullptr;
  }

  bool has_room() const override { return deferred_ == nullptr && uploader_->has_room(); }

 private:
  // A failure here is the device's, not the element's, so it is fatal.
  bool upload(Slot& slot, bool needed_now) {
    return in_stage(stage_.name, [&] {
      const bool uploaded = uploader_->upload(slot.item.element, needed_now);
      if (meter_ != nullptr) meter_->device_time += uploader_->take_copy_time();
      return uploaded;
    });
  }

  const ToDeviceStage& stage_;
  Meter* meter_;
  std::unique_ptr<Uploader> uploader_;
  std::atomic<const Slot*> deferred_ = nullptr;
};

}  // namespace

CursorPtr ToDeviceStage::open(const Node& node, const Context& context) const {
  Schedule schedule = Schedule::ahead(depth);
  schedule.on_device = true;
  return open_work(std::make_unique<UploadWork>(*this, context.meter), schedule, *node.input(),
                   context);
}

}  // namespace internal

using namespace internal;

Dataset Dataset::to_device(Device device, const ToDeviceOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("to_device(", device.name(), ")"));
  require(!node.traits.placement, node.name, "the elements have been through to_device already");
  require(options.buffer_size >= kAutotune, node.name,
          "the buffer size must be at least 0, or AUTOTUNE");
  node.identity.clear();
  node.limit_access(Access::kStream);
  node.traits.placement = {device, options.stream, !device.is_cpu() && options.memory_limit};
  if (device.is_cpu())
    return std::move(node).finish(Node::of(prefetch(options.buffer_size))->stage);

  node.role = Role::kCopy;
  auto stage = std::make_shared<ToDeviceStage>();
  stage->name = node.name;
  stage->depth = options.buffer_size;
  stage->staging = in_stage(node.name, [&] {
    return Accelerator::of(device)->make_staging(
        options.memory_limit.value_or(BlockPool::kNoLimit));
  });
  return std::move(node).finish(std::move(stage));
}

}  // namespace headrace

#include "stages/delivery/to_device.h"

#include "core/fields.h"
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

  bool pull(Cursor& input, ItemSlot& slot) override {
    if (!Work::pull(input, slot)) return false;
    plan_kernels(slot.item);
    if (!slot.item.error && !upload(slot, false)) deferred_ = &slot;
    return true;
  }

  void finish(ItemSlot& slot) override {
    if (deferred_ != &slot) return;
    upload(slot, true);
    deferred_ = nullptr;
  }

  bool has_room() const override { return deferred_ == nullptr && uploader_->has_room(); }

 private:
  // An unfit tensor fails its own element, as it would on the host.
  void plan_kernels(Item& item) {
    kernels_.clear();
    for (const Op& op : stage_.ops) {
      if (item.error) return;
      const FieldOperation& operation = *op.operation();
      try {
        const std::size_t field = find_operand(item.element.structure(), op.path());
        const TensorSpec& input = item.element.tensors()[field].spec();
        const TensorSpec result = spec_after(Op(op.operation()), input).tensor();
        Standardization arguments{};
        operation.plan_kernel(input, arguments);
        kernels_.push_back({field, result, arguments});
      } catch (...) {
        item.fail_in(operation.name());
      }
    }
  }

  // A failure here is the device's, not the element's, so it is fatal.
  bool upload(ItemSlot& slot, bool needed_now) {
    return in_stage(stage_.name, [&] {
      const bool uploaded = uploader_->upload(slot.item.element, kernels_, needed_now);
      if (meter_ != nullptr) meter_->device_time += uploader_->take_copy_time();
      return uploaded;
    });
  }

  const ToDeviceStage& stage_;
  Meter* meter_;
  std::unique_ptr<Uploader> uploader_;
  std::vector<Uploader::Kernel> kernels_;  // For the element that was pulled last.
  std::atomic<const ItemSlot*> deferred_ = nullptr;
};

// `map`, with the same identity and spec, but handing its input on as it is.
Node passing_on(Node map) {
  map.flow = {Flow::Kind::kPick};
  map.limit_access(Access::kStream);
  map.display.hidden = true;
  return *Node::of(std::move(map).finish(
      [](const Node& self, const Context& context) { return self.input()->open(context); }));
}

}  // namespace

CursorPtr ToDeviceStage::open(const Node& node, const Context& context) const {
  Schedule schedule = Schedule::ahead(depth);
  if (staging == nullptr)
    return open_work(std::make_unique<Work>(), schedule, *node.input(), context);
  schedule.on_device = true;
  return open_work(std::make_unique<UploadWork>(*this, context.meter), schedule, *node.input(),
                   context);
}

// The operation goes in front of the to_device node as an ordinary map, which is all that the CPU
// needs. For a GPU that map is left empty, and is there for checkpoints to suit either device.
Dataset map_on_device(const Dataset& input, const Op& op, const MapOptions& options) {
  const std::string name = op.operation()->name();
  Node node = *Node::of(input);
  const auto* staging = node.as<ToDeviceStage>();
  require(staging != nullptr, name, "put this straight after to_device, or before it");
  auto extended = std::make_shared<ToDeviceStage>(*staging);
  require(std::ranges::count(extended->ops, op.path(), &Op::path) == 0, name,
          "a field can have only one operation after to_device");
  require(!options.output_signature, name,
          "an operation after to_device takes no output_signature");
  const auto for_batches = node.traits.batched ? op.operation()->for_batches() : nullptr;
  extended->ops.push_back(for_batches != nullptr ? on_field_of(op, for_batches) : op);

  Node map = *Node::of(Node(*node.input()).finish().map(op, options));
  node.traits.spec = map.traits.spec;
  if (extended->staging != nullptr) {
    std::string& label = node.display.label;
    label = absl::StrCat(label.empty() ? node.name() : label, " + ", name);
    map = passing_on(std::move(map));
  }
  node.stage = std::move(extended);
  node.inputs = {Node::of(std::move(map).finish())};
  return std::move(node).finish();
}

}  // namespace internal

using namespace internal;

Dataset Dataset::to_device(Device device, const ToDeviceOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("to_device(", device.name(), ")"), Flow::other());
  require(!node.traits.placement, node.name(), "the elements have been through to_device already");
  require(options.buffer_size >= kAutotune, node.name(),
          "the buffer size must be at least 0, or AUTOTUNE");
  node.identity.text.clear();
  node.limit_access(Access::kStream);
  node.traits.placement = {device, options.stream, !device.is_cpu() && options.memory_limit};
  auto stage = std::make_shared<ToDeviceStage>();
  stage->name = node.name();
  stage->depth = options.buffer_size;
  if (device.is_cpu()) return std::move(node).finish(std::move(stage));

  node.display.role = Role::kCopy;
  stage->staging = in_stage(node.name(), [&] {
    return Accelerator::of(device)->make_staging(
        options.memory_limit.value_or(BlockPool::kNoLimit));
  });
  return std::move(node).finish(std::move(stage));
}

}  // namespace headrace

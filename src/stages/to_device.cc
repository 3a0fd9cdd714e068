#include "stages/to_device.h"

#include "core/device_operation.h"
#include "runtime/work.h"
#include "stages/map.h"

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
    plan_kernels(slot.item);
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
  // An unfit tensor fails its own element, as it would on the host.
  void plan_kernels(Item& item) {
    kernels_.clear();
    for (const Op& op : stage_.ops) {
      if (item.error) return;
      const auto& operation = static_cast<const DeviceOperation&>(*op.operation());
      try {
        const std::size_t field = find_operand(op, item.element.structure());
        const TensorSpec& input = item.element.tensors()[field].spec();
        kernels_.push_back({field, operation.output_spec(input), operation.kernel(input)});
      } catch (...) {
        item.fail_in(operation.name());
      }
    }
  }

  // A failure here is the device's, not the element's, so it is fatal.
  bool upload(Slot& slot, bool needed_now) {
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
  std::atomic<const Slot*> deferred_ = nullptr;
};

// `map`, with the same identity and spec, but handing its input on as it is.
Node passing_on(Node map) {
  map.limit_access(Access::kStream);
  map.relays = map.unwritten = true;
  map.one_to_one = false;
  return *Node::of(std::move(map).finish(
      [](const Node& self, const Context& context) { return self.input()->open(context); }));
}

}  // namespace

CursorPtr ToDeviceStage::open(const Node& node, const Context& context) const {
  Schedule schedule = Schedule::ahead(depth);
  schedule.on_device = true;
  return open_work(std::make_unique<UploadWork>(*this, context.meter), schedule, *node.input(),
                   context);
}

// The operation goes in front of the to_device node as an ordinary map, which is all that the CPU
// needs. For a GPU that map is left empty, and is there for checkpoints to suit either device.
Dataset map_on_device(const Dataset& input, const Op& op, const MapOptions& options) {
  const std::string name = op.operation()->name();
  Node node = *Node::of(input);
  require(node.device_fields.has_value(), name, "put this straight after to_device, or before it");
  require(std::ranges::count(*node.device_fields, op.path()) == 0, name,
          "a field can have only one operation after to_device");
  require(!options.output_signature, name,
          "an operation after to_device takes no output_signature");
  node.device_fields->push_back(op.path());

  Node map = *Node::of(Node(*node.input()).finish().map(op, options));
  node.traits.spec = map.traits.spec;
  if (const auto* staging = node.as<ToDeviceStage>()) {
    auto extended = std::make_shared<ToDeviceStage>(*staging);
    const auto& operation = static_cast<const DeviceOperation&>(*op.operation());
    extended->ops.push_back(node.traits.batched ? on_field_of(op, operation.for_batches()) : op);
    node.stage = std::move(extended);
    node.label = (node.label.empty() ? node.name : node.label) + " + " + name;
    map = passing_on(std::move(map));
  }
  node.inputs = {Node::of(std::move(map).finish())};
  return std::move(node).finish();
}

}  // namespace internal

using namespace internal;

Dataset Dataset::to_device(Device device, const ToDeviceOptions& options) const {
  Node node = Node::after(*this, absl::StrCat("to_device(", device.name(), ")"));
  require(!node.traits.placement, node.name, "the elements have been through to_device already");
  require(options.buffer_size >= kAutotune, node.name,
          "the buffer size must be at least 0, or AUTOTUNE");
  node.identity.clear();
  node.device_fields.emplace();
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

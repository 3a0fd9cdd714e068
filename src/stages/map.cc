#include "stages/map.h"

#include "core/device_operation.h"
#include "core/joint_operation.h"
#include "core/tensors.h"
#include "stages/expansion.h"
#include "stages/range.h"
#include "stages/to_device.h"

namespace headrace {
namespace internal {
namespace {

class MapWork final : public Work {
 public:
  MapWork(const Transform& transform, BlockPool& memory) : transform_(transform), memory_(memory) {}

  bool pull(Cursor& input, Slot& slot) override {
    slot.parts = 1;
    return Work::pull(input, slot);
  }

  void fill(Slot& slot, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept override {
    transform_.apply(slot.item, memory_, {});
  }

 private:
  const Transform& transform_;
  BlockPool& memory_;
};

Spec mapped_spec(const Op& op, Spec spec) {
  TensorSpec& operand = spec.tensors()[find_operand(op, spec.structure())];
  const TensorSpec input = std::exchange(operand, op.operation()->output_spec(operand));
  if (const auto* joint = dynamic_cast<const JointOperation*>(op.operation().get())) {
    joint->describe_companions(input, [&](const std::string& name) -> TensorSpec& {
      return spec.tensors()[find_sibling(op, spec.structure(), name)];
    });
  }
  return spec;
}

Dataset mapped(Node node, Transform::Step step, const MapOptions& options) {
  Schedule schedule;
  if (const auto calls = options.num_parallel_calls) {
    schedule = {options.blocking ? Schedule::Kind::kBlocking : Schedule::Kind::kPool,
                checked_calls(*calls, node.name)};
  }
  node.one_to_one = true;
  node.role = Role::kMap;
  absl::StrAppend(&node.likeness, " ", options.num_parallel_calls.value_or(0));
  if (options.output_signature) node.traits.spec = step.signature = options.output_signature;
  // Overtaking would cost an operation on the pool its fusion, so it has to be asked for by name.
  const bool fusible = !step.function && !options.blocking;
  return std::move(node).finish(std::make_shared<MapStage>(
      Transform(std::move(step)), schedule,
      fusible ? options.deterministic.value_or(true) : options.deterministic));
}

}  // namespace

CursorPtr MapStage::open(const Node& node, const Context& context) const {
  return open_work(std::make_unique<MapWork>(transform, *context.resources->memory), schedule,
                   *node.input(), context);
}

Dataset map_with(const Dataset& input, std::string name, Function<Element> function,
                 const MapOptions& options) {
  Node node = Node::after(input, std::move(name));
  node.require_host();
  node.likeness = function.likeness;
  Transform::Step step{node.name, node.traits.random_stages, std::move(function.call)};
  if (function.random) {
    node.identity += "(rng)";
    ++node.traits.random_stages;
  }
  node.traits.spec.reset();
  node.traits.batched = false;
  return mapped(std::move(node), std::move(step), options);
}

Node indexed_source(std::string name, std::int64_t size, Transform::Native read, bool blocking) {
  Node node = Node::after(positions(size), std::move(name));
  node.traits.spec.reset();
  Transform::Step step{.name = node.name, .native = std::move(read)};
  return *Node::of(
      mapped(std::move(node), std::move(step),
             {.num_parallel_calls = kAutotune, .blocking = blocking, .deterministic = true}));
}

}  // namespace internal

using namespace internal;

Dataset Dataset::map(Function<Element> function, const MapOptions& options) const {
  return map_with(*this, "map", std::move(function), options);
}

Dataset Dataset::index(std::int64_t size, Function<Element> get, const MapOptions& options) {
  require(size >= 0, "from_indexable", "the size must be at least 0");
  return map_with(positions(size), "from_indexable", std::move(get), options);
}

Dataset Dataset::map(const Op& given, const MapOptions& options) const {
  const Traits& input = Node::of(*this)->traits;
  const auto* portable = dynamic_cast<const DeviceOperation*>(given.operation().get());
  if (portable != nullptr && input.placement) return map_on_device(*this, given, options);
  const Op op =
      portable != nullptr && input.batched ? on_field_of(given, portable->for_batches()) : given;
  const Operation& operation = *op.operation();
  Node node = Node::after(*this, operation.name());
  node.require_host();
  require(!node.traits.batched || !operation.refuses_batches(), node.name,
          "this applies to one example, so put it before batch");
  const auto* joint = dynamic_cast<const JointOperation*>(&operation);
  require(
      !input.padded_rows || joint == nullptr || !joint->mixes_rows(), node.name,
      "this would mix padding into real rows; put it before for_replica, or drop the remainder");
  for (const auto& key : op.path()) {
    std::visit([&](const auto& name) { absl::StrAppend(&node.identity, ".", name); }, key);
  }
  const bool expands = dynamic_cast<const Expansion*>(&operation) != nullptr;
  if (std::optional<Spec>& spec = node.traits.spec) {
    in_stage(node.name,
             [&] { spec = expands ? expanded_spec(op, *spec) : mapped_spec(op, *spec); });
  }
  Transform::Step step{.name = node.name, .random_stage = node.traits.random_stages};
  if (expands) {
    set_expansion(op, step);
    node.identity += static_cast<const Expansion&>(operation).identity();
  } else {
    step.op = op;
  }
  if (operation.blocks())
    step.file_watchers = node.file_watchers = std::make_shared<FileWatchers>();
  node.traits.random_stages += operation.random_sequences();
  return mapped(std::move(node), std::move(step),
                {.num_parallel_calls = options.num_parallel_calls.value_or(kAutotune),
                 .blocking = options.blocking || operation.blocks(),
                 .output_signature = options.output_signature,
                 .deterministic = options.deterministic});
}

}  // namespace headrace

#include "stages/mapping/map.h"

#include <algorithm>

#include "core/fields.h"
#include "core/tensors.h"
#include "stages/delivery/to_device.h"

namespace headrace {
namespace internal {
namespace {

class MapWork final : public Work {
 public:
  MapWork(const Transform& transform, std::int64_t run_size, BlockPool& memory)
      : transform_(transform), run_size_(run_size), memory_(memory) {}

  bool pull(Cursor& input, ItemSlot& slot) override {
    slot.parts = 1;
    if (run_size_ == 0) return Work::pull(input, slot);
    if (!input.next_run(next_size_, slot.run)) {
      slot.run.clear();
      return Work::pull(input, slot);
    }
    slot.consumed = slot.run.size();
    slot.rows.reserve(slot.consumed);  // So that fill() cannot fail.
    // Strings may be of any length, so runs start short, and grow only while they stay small.
    const std::int64_t row_bytes = 1 + nbytes(slot.run.columns) / slot.consumed;
    next_size_ =
        std::clamp<std::int64_t>(kRunBytes / row_bytes, 1, std::min(run_size_, 4 * next_size_));
    return true;
  }

  void fill(ItemSlot& slot, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept override {
    if (slot.run.size() == 0) return transform_.apply(slot.item, memory_, {});
    RowRun& run = slot.run;
    if (transform_.apply_to_run(run, memory_, {}, slot.item)) {
      std::swap(run.columns, slot.item.element);
      if (std::exchange(run.table, nullptr) != nullptr) run.from.index = run.rows[0].index;
    } else {
      slot.rows.resize(run.size());
      for (std::int64_t row = 0; row < run.size(); ++row) {
        run.read(row, "map", slot.rows[row]);
        transform_.apply(slot.rows[row], memory_, {});
      }
      run.clear();
    }
    slot.item.clear();
  }

 private:
  const Transform& transform_;
  std::int64_t run_size_;
  std::int64_t next_size_ = std::min<std::int64_t>(run_size_, 4);
  BlockPool& memory_;
};

// A user's function, which may consume its argument.
class FunctionOperation final : public FieldOperation {
 public:
  FunctionOperation(Function<Element> function, SpareRng spare)
      : function_(std::move(function)), spare_(spare) {}

  std::string name() const override { return "map"; }
  int random_sequences() const override { return function_.random ? 1 : 0; }

  // Never called, as nothing is known of a function's result.
  void describe_fields(FieldSpecs& /*specs*/) const override {}

  void apply_to_fields(Fields& fields) const override {
    Item& item = OperationCall::of(fields).item();
    Rng rng = function_.random ? fields.rng(0) : spare_rng(item);
    item.element = function_.call(item.element, rng);
  }

 private:
  Rng spare_rng(const Item& item) const {
    constexpr int kUncountedStage = -1;
    return spare_ == SpareRng::kOfElement ? item.key.rng(kUncountedStage) : Rng(0);
  }

  Function<Element> function_;
  SpareRng spare_;
};

// Throws if `operation` cannot take the elements that `node` gets.
void check_place(const FieldOperation& operation, const Node& node) {
  node.require_host();
  const bool is_one_example =
      !node.traits.batched || (node.traits.are_windows() && operation.takes_clips());
  require(is_one_example || !operation.refuses_batches(), node.name(),
          "this applies to one example, so put it before batch");
  require(
      !node.traits.padded_rows || !operation.mixes_rows(), node.name(),
      "this would mix padding into real rows; put it before for_replica, or drop the remainder");
}

}  // namespace

CursorPtr MapStage::open(const Node& node, const Context& context) const {
  auto work = std::make_unique<MapWork>(transform, context.threaded ? run_size : 0,
                                        *context.resources->memory);
  return open_work(std::move(work), schedule, *node.input(), context);
}

std::shared_ptr<const Stage> MapStage::renamed(const std::string& name) const {
  const auto copy = std::make_shared<MapStage>(*this);
  copy->transform.rename(name);
  return copy;
}

Dataset finish_map(Node node, OperationCall::Site site, const MapOptions& options) {
  Schedule schedule;
  if (const auto calls = options.num_parallel_calls) {
    schedule = {options.blocking ? Schedule::Kind::kBlocking : Schedule::Kind::kPool,
                checked_calls(*calls, node.name())};
  }
  node.display.role = Role::kMap;
  absl::StrAppend(&node.identity.likeness, " ", options.num_parallel_calls.value_or(0));
  const FieldOperation& operation = *site.op.operation();
  site.random_stage = node.traits.random_stages;
  node.traits.random_stages += operation.random_sequences();
  Transform::Step step{node.name(), std::move(site), options.output_signature};
  if (!operation.keeps_to_operand()) step.described = node.traits.spec;
  if (options.output_signature) node.traits.spec = options.output_signature;
  return std::move(node).finish(
      std::make_shared<MapStage>(Transform(std::move(step)), schedule, options.deterministic));
}

Dataset map_with(const Dataset& input, std::string name, Function<Element> function,
                 const MapOptions& options, SpareRng spare) {
  Node node = Node::after(input, std::move(name), Flow::one_to_one());
  node.require_host();
  node.identity.likeness = function.likeness;
  if (function.random) node.identity.text += "(rng)";
  node.traits.spec.reset();
  node.traits.batched = false;
  return finish_map(std::move(node),
                    {Op(std::make_shared<FunctionOperation>(std::move(function), spare))}, options);
}

}  // namespace internal

using namespace internal;

Dataset Dataset::map(Function<Element> function, const MapOptions& options) const {
  return map_with(*this, "map", std::move(function), options);
}

Dataset Dataset::map(const Op& given, const MapOptions& options) const {
  const Traits& input = Node::of(*this)->traits;
  if (input.placement && given.operation()->runs_on_device())
    return map_on_device(*this, given, options);
  const auto for_batches = input.batched ? given.operation()->for_batches() : nullptr;
  const Op op = for_batches != nullptr ? on_field_of(given, for_batches) : given;
  const FieldOperation& operation = *op.operation();

  Node node = Node::after(*this, operation.name(), Flow::one_to_one());
  check_place(operation, node);
  node.identity.text += identity_of(op);
  node.display.advice = [adviser = op.operation()] { return adviser->advice(); };
  if (std::optional<Spec>& spec = node.traits.spec)
    in_stage(node.name(), [&] { spec = spec_after(op, *spec); });
  node.keep_notes();
  if (node.traits.notes.empty()) node.traits.notes.emplace_back();
  for (Notes& notes : node.traits.notes) in_stage(node.name(), [&] { update_notes(notes, op); });
  if (operation.blocks()) node.identity.file_watchers = std::make_shared<FileWatchers>();

  MapOptions settled = options;
  settled.num_parallel_calls = options.num_parallel_calls.value_or(kAutotune);
  settled.blocking |= operation.blocks();
  // Overtaking would cost an operation on the pool its fusion, so it has to be asked for by name.
  if (!settled.blocking) settled.deterministic = options.deterministic.value_or(true);
  OperationCall::Site site{.op = op,
                           .file_watchers = node.identity.file_watchers,
                           .follows_batch = input.may_be_batched,
                           .follows_window = input.are_windows()};
  return finish_map(std::move(node), std::move(site), settled);
}

}  // namespace headrace

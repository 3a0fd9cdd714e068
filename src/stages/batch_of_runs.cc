#include "stages/batch_of_runs.h"

#include <algorithm>
#include <cstring>

#include "core/tensors.h"
#include "stages/stack.h"

namespace headrace::internal {
namespace {

// Each run is a part.
struct RunsSlot final : Slot {
  std::vector<Item> runs;
  std::vector<std::int64_t> firsts;  // Each run's place in the batch.
};

class RunsWork final : public Work {
 public:
  RunsWork(const BatchStage& stage, const Context& context)
      : stage_(stage),
        account_(context.account()),
        scratch_(*context.resources->memory),
        memory_(stage.memory != nullptr ? *stage.memory : scratch_) {}

  std::unique_ptr<Slot> make_slot() const override { return std::make_unique<RunsSlot>(); }

  bool pull(Cursor& input, Slot& any) override {
    auto& slot = static_cast<RunsSlot&>(any);
    slot.runs.clear();
    slot.firsts.clear();
    for (slot.consumed = 0; slot.consumed < stage_.size;) {
      Item run;
      const std::int64_t count = input.next_run(stage_.size - slot.consumed, run);
      // A lone row has the bytes of a run of one.
      if (count == 0 && !input.next(run)) break;
      slot.runs.push_back(std::move(run));
      slot.firsts.push_back(slot.consumed);
      slot.consumed += std::max<std::int64_t>(count, 1);
    }
    if (slot.consumed == 0 || (slot.consumed < stage_.size && stage_.drop_remainder)) return false;
    slot.parts = std::ssize(slot.runs);
    in_stage(stage_.name, [&] { allocate_rows(slot.consumed, slot.item.element); });
    return true;
  }

  void fill(Slot& any, std::int64_t begin, std::int64_t end) const noexcept override {
    auto& slot = static_cast<RunsSlot&>(any);
    for (std::int64_t i = begin; i < end; ++i) {
      Item& run = slot.runs[i];
      if (run.error) continue;
      if (stage_.transform.empty()) {
        copy_numbers(run.element, slot.item.element, slot.firsts[i]);
      } else {
        stage_.transform.apply_to_run(run, scratch_, {&slot.item.element, slot.firsts[i]});
      }
    }
  }

  void finish(Slot& any) override {
    const Span span(account_);
    auto& slot = static_cast<RunsSlot&>(any);
    slot.item.filler = slot.runs.front().filler;
    if (begin_group(slot.runs, slot.item)) {
      if (stage_.transform.empty()) {
        stack_strings(slot.runs, slot.item.element);
      } else {
        own_strings(slot.item.element.tensors());
      }
    }
    slot.runs.clear();
  }

  std::int64_t skip(Cursor& input, std::int64_t count) const override {
    return stage_.skip(input, count);
  }

  std::size_t bytes(const Slot& any) const override {
    const auto& slot = static_cast<const RunsSlot&>(any);
    std::size_t size = 0;
    for (const Tensor& column : slot.item.element.tensors()) size += array_bytes(column.spec());
    for (const Item& run : slot.runs) size += nbytes(run.element);
    return size;
  }

 private:
  // A transform writes views of its strings, and so needs room for those too.
  void allocate_rows(std::int64_t rows, Element& batch) const {
    allocate_batch(*stage_.row_spec, rows, memory_, batch);
    for (Tensor& column : batch.tensors()) {
      if (is_string(column.dtype()) && !stage_.transform.empty())
        column = allocate(scratch_, column.spec());
    }
  }

  static void copy_numbers(const Element& run, const Element& batch, std::int64_t first) {
    for (std::size_t i = 0; i < batch.tensors().size(); ++i) {
      const Tensor& column = batch.tensors()[i];
      const Tensor& part = run.tensors()[i];
      if (is_string(column.dtype())) continue;
      std::memcpy(Tensors::writable(column) + first * (column.nbytes() / column.shape()[0]),
                  part.raw_data(), part.nbytes());
    }
  }

  const BatchStage& stage_;
  Account* account_;
  BlockPool& scratch_;
  BlockPool& memory_;
};

}  // namespace

CursorPtr open_batch_of_runs(const BatchStage& stage, const Node& input, const Context& context) {
  return open_work(std::make_unique<RunsWork>(stage, context), stage.schedule, input, context);
}

}  // namespace headrace::internal

#include "stages/batch_of_runs.h"

#include <algorithm>
#include <cstring>

#include "core/tensors.h"
#include "stages/stack.h"

namespace headrace::internal {
namespace {

class RunsWork final : public Work {
 public:
  RunsWork(const BatchStage& stage, BlockPool& memory) : stage_(stage), memory_(memory) {}

  bool pull(Cursor& input, Slot& slot) override {
    runs_.clear();
    for (slot.consumed = 0; slot.consumed < stage_.size;) {
      Item run;
      const std::int64_t count = input.next_run(stage_.size - slot.consumed, run);
      // A lone row has the bytes of a run of one.
      if (count == 0 && !input.next(run)) break;
      runs_.push_back(std::move(run));
      slot.consumed += std::max<std::int64_t>(count, 1);
    }
    if (slot.consumed == 0 || (slot.consumed < stage_.size && stage_.drop_remainder)) return false;
    if (begin_group(runs_, slot.item)) {
      in_stage(stage_.name, [&] { join(slot.consumed, slot.item.element); });
    }
    runs_.clear();
    return true;
  }

  std::int64_t skip(Cursor& input, std::int64_t count) const override {
    return stage_.skip(input, count);
  }

 private:
  void join(std::int64_t rows, Element& batch) const {
    allocate_batch(*stage_.row_spec, rows, memory_, batch);
    for (std::size_t i = 0; i < batch.tensors().size(); ++i) {
      const Tensor& column = batch.tensors()[i];
      if (column.dtype() == DType::kBytes) continue;
      std::byte* out = Tensors::writable(column);
      for (const Item& run : runs_) {
        const Tensor& part = run.element.tensors()[i];
        std::memcpy(out, part.raw_data(), part.nbytes());
        out += part.nbytes();
      }
    }
    stack_strings(runs_, batch);
  }

  const BatchStage& stage_;
  BlockPool& memory_;
  std::vector<Item> runs_;
};

}  // namespace

CursorPtr open_batch_of_runs(const BatchStage& stage, const Node& input, const Context& context) {
  BlockPool& memory = stage.memory != nullptr ? *stage.memory : *context.resources->memory;
  return open_work(std::make_unique<RunsWork>(stage, memory), stage.schedule, input, context);
}

}  // namespace headrace::internal

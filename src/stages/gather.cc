#include "stages/gather.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "core/arithmetic.h"
#include "core/mutex.h"
#include "core/tensors.h"
#include "stages/rows.h"
#include "stages/stack.h"

namespace headrace::internal {
namespace {

// A transform reads about this much at a time, so that it finds the rows in the nearest cache.
constexpr std::size_t kChunkBytes = 16 << 10;

struct GatherSlot final : Slot {
  std::vector<Row> rows;
  Mutex mutex;
  std::exception_ptr error ABSL_GUARDED_BY(mutex);  // From a lack of memory, or a changed file.
};

// Makes `out` a batch whose only row is rows [first, first + count) of `batch`.
void view_as_one_row(const Element& batch, std::int64_t first, std::int64_t count, Element& out) {
  const std::span<Tensor> views = Tensors::reset(out, batch.structure());
  for (std::size_t i = 0; i < views.size(); ++i) {
    const Tensor& column = batch.tensors()[i];
    const TensorSpec row{column.shape().row(), column.dtype()};
    views[i] = Tensors::view({row.shape.batched(count).batched(1), row.dtype}, {},
                             Tensors::writable(column) + first * array_bytes(row));
  }
}

class GatherWork final : public Work {
 public:
  GatherWork(const BatchStage& stage, const Node& rows, BlockPool& scratch)
      : stage_(stage),
        table_(*rows.as<RowsStage>()->table()),
        table_spec_(*rows.traits.spec),
        scratch_(scratch),
        memory_(stage.memory != nullptr ? *stage.memory : scratch) {
    std::size_t row_bytes = 1;
    for (const TensorSpec& spec : table_spec_.tensors()) row_bytes += array_bytes(spec);
    chunk_rows_ = static_cast<std::int64_t>(divide_up(kChunkBytes, row_bytes));
  }

  std::unique_ptr<Slot> make_slot() const override { return std::make_unique<GatherSlot>(); }

  bool pull(Cursor& input, Slot& any) override {
    auto& slot = static_cast<GatherSlot&>(any);
    static_cast<RowCursor&>(input).next_rows(stage_.size, slot.rows);
    slot.parts = slot.consumed = std::ssize(slot.rows);
    if (slot.parts == 0 || (slot.parts < stage_.size && stage_.drop_remainder)) return false;
    in_stage(stage_.name,
             [&] { allocate_batch(*stage_.row_spec, slot.parts, memory_, slot.item.element); });
    return true;
  }

  void fill(Slot& any, std::int64_t begin, std::int64_t end) const noexcept override {
    auto& slot = static_cast<GatherSlot&>(any);
    const std::span<const Row> rows = std::span(slot.rows).subspan(begin, end - begin);
    try {
      if (stage_.transform.empty()) return table_.gather(rows, slot.item.element, begin);
      gather_and_transform(rows, slot.item.element, begin);
    } catch (...) {
      const Lock lock(slot.mutex);
      slot.error = current_error(stage_.name);
    }
  }

  void finish(Slot& any) override {
    auto& slot = static_cast<GatherSlot&>(any);
    const Row& first = slot.rows.front();
    slot.item.key = batch_key(first.context.child(first.index));
    const Lock lock(slot.mutex);
    slot.item.error = std::exchange(slot.error, nullptr);
    if (slot.item.error) Tensors::clear(slot.item.element);
  }

  std::int64_t skip(Cursor& input, std::int64_t count) const override {
    return stage_.skip(input, count);
  }

 private:
  void gather_and_transform(std::span<const Row> rows, const Element& batch,
                            std::int64_t first) const {
    // Kept for their storage.
    thread_local Item chunk;
    thread_local Element target;
    const absl::Cleanup release = [] { chunk.clear(); };
    while (!rows.empty()) {
      const std::int64_t count = std::min(chunk_rows_, std::ssize(rows));
      allocate_batch(table_spec_, count, scratch_, chunk.element);
      table_.gather(rows.first(count), chunk.element, 0);
      view_as_one_row(batch, first, count, target);
      stage_.transform.apply(chunk, scratch_, {&target, 0});
      if (chunk.error) std::rethrow_exception(chunk.error);
      if (!place(chunk.element, target, 0)) {
        fail(Code::kInvalidArgument, "an elementwise operation changed the shape");
      }
      rows = rows.subspan(count);
      first += count;
    }
  }

  const BatchStage& stage_;
  const Table& table_;
  const Spec& table_spec_;
  BlockPool& scratch_;
  BlockPool& memory_;
  std::int64_t chunk_rows_;
};

}  // namespace

bool can_gather(const BatchStage& stage, const Node& rows) {
  const auto plain = [](const TensorSpec& spec) {
    return !is_string(spec.dtype) && spec.shape.rank() + 2 <= Shape::kMaxRank;
  };
  return stage.transform.elementwise() && std::ranges::all_of(rows.traits.spec->tensors(), plain);
}

CursorPtr open_gather(const BatchStage& stage, const Node& rows, const Context& context) {
  const auto open = [&](const Context& upstream) { return rows.open_bare(upstream); };
  return open_work(std::make_unique<GatherWork>(stage, rows, *context.resources->memory),
                   stage.schedule, open, context);
}

}  // namespace headrace::internal

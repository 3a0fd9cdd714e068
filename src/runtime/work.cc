#include "runtime/work.h"

#include <utility>

#include "core/tensors.h"
#include "runtime/window_cursor.h"

namespace headrace::internal {
namespace {

// Runs a Work's three steps one after another.
class SerialCursor final : public StatelessCursor {
 public:
  SerialCursor(std::unique_ptr<Work> work, CursorPtr input)
      : StatelessCursor(std::move(input)), work_(std::move(work)), slot_(work_->make_slot()) {}

  bool next(Item& out) override {
    const bool pulled = work_->pull(*input_, *slot_);
    pulled_ += slot_->consumed;
    if (!pulled) return false;
    if (slot_->parts > 0) work_->fill(*slot_, 0, slot_->parts);
    work_->finish(*slot_);
    std::swap(out, slot_->item);
    slot_->item.clear();
    return true;
  }

  std::int64_t skip(std::int64_t count) override { return work_->skip(*input_, count); }

 private:
  std::unique_ptr<Work> work_;
  std::unique_ptr<ItemSlot> slot_;
};

}  // namespace

bool Work::pull(Cursor& input, ItemSlot& slot) {
  slot.consumed = input.next(slot.item) ? 1 : 0;
  return slot.consumed > 0;
}

std::size_t Work::bytes(const ItemSlot& slot) const {
  std::size_t size = nbytes(slot.item.element) + nbytes(slot.run.columns);
  for (const Item& row : slot.rows) size += nbytes(row.element);
  return size;
}

CursorPtr open_work(std::unique_ptr<Work> work, const Schedule& schedule, InputOpener input,
                    const Context& context) {
  const bool is_serial = schedule.kind == Schedule::Kind::kSerial || !context.threaded;
  if (is_serial && work->rows_per_slot() == 0) {
    return std::make_unique<SerialCursor>(std::move(work), input(context));
  }
  return open_window(std::move(work), schedule, input, context);
}

CursorPtr open_work(std::unique_ptr<Work> work, const Schedule& schedule, const Node& input,
                    const Context& context) {
  const auto open = [&](const Context& upstream) { return input.open(upstream); };
  return open_work(std::move(work), schedule, open, context);
}

std::int64_t checked_calls(std::int64_t num_parallel_calls, std::string_view stage) {
  require(num_parallel_calls == kAutotune ||
              (num_parallel_calls >= 1 && num_parallel_calls <= kMaxThreads),
          stage, "num_parallel_calls must be from 1 to 1024, or AUTOTUNE");
  return num_parallel_calls;
}

}  // namespace headrace::internal

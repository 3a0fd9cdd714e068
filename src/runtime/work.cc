#include "runtime/work.h"

#include <utility>

#include "core/tensors.h"
#include "runtime/window.h"

namespace headrace::internal {
namespace {

// Runs a Work's three steps one after another.
class SerialCursor final : public Cursor {
 public:
  SerialCursor(std::unique_ptr<Work> work, CursorPtr input)
      : input_(std::move(input)), work_(std::move(work)), slot_(work_->make_slot()) {}

  bool next(Item& out) override {
    const bool pulled = work_->pull(*input_, *slot_);
    consumed_ += slot_->consumed;
    if (!pulled) return false;
    if (slot_->parts > 0) work_->fill(*slot_, 0, slot_->parts);
    work_->finish(*slot_);
    std::swap(out, slot_->item);
    slot_->item.clear();
    return true;
  }

  std::int64_t skip(std::int64_t count) override { return work_->skip(*input_, count); }
  bool seeks() const override { return input_->seeks(); }
  std::int64_t progress(std::int64_t /*given*/) const override {
    return input_->progress(consumed_);
  }
  Snapshot save() override { return input_->save(); }
  void restore(const Snapshot& snapshot) override { input_->restore(snapshot); }

 private:
  CursorPtr input_;
  std::unique_ptr<Work> work_;
  std::unique_ptr<Slot> slot_;
  std::int64_t consumed_ = 0;
};

}  // namespace

bool Work::pull(Cursor& input, Slot& slot) {
  slot.consumed = input.next(slot.item) ? 1 : 0;
  return slot.consumed > 0;
}

std::size_t Work::bytes(const Slot& slot) const { return nbytes(slot.item.element); }

CursorPtr open_work(std::unique_ptr<Work> work, const Schedule& schedule, const Node& input,
                    const Context& context) {
  if (schedule.kind == Schedule::Kind::kSerial || !context.resources->threaded) {
    return std::make_unique<SerialCursor>(std::move(work), input.open(context));
  }
  return std::make_unique<Window>(std::move(work), schedule, input, context);
}

}  // namespace headrace::internal

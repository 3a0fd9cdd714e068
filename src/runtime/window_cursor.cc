#include "runtime/window_cursor.h"

#include <algorithm>
#include <typeinfo>
#include <utility>

#include "core/tensors.h"
#include "runtime/scheduling/window.h"

namespace headrace::internal {
namespace {

// The driver stamps a slot now and then with a snapshot of the input. The cursor's position is the
// newest stamp that the reader has passed, plus a count to skip. Until reading has begun, restore()
// and skip() go straight upstream.
class WindowCursor final : public Cursor, private SlotWork {
 public:
  WindowCursor(std::unique_ptr<Work> work, const Schedule& schedule, InputOpener input,
               const Context& context)
      : work_(std::move(work)), context_(context), window_(*this, schedule, context) {
    Context upstream = window_.upstream();
    upstream.stamp_due = &driver_.stamp_due;
    input_ = input(upstream);
    input_seeks_ = input_->seeks();
    if (!schedule.ordered) context.resources->save_obstacle.note(kUnorderedObstacle);
  }

  bool next(Item& out) override {
    if (!open_slot()) return false;
    if (open_->run.size() > 0) {
      open_->run.read(given_, {}, out);
    } else {
      Item& item = open_->rows.empty() ? open_->item : open_->rows[given_];
      std::swap(out, item);
      item.clear();
    }
    advance(1);
    return true;
  }

  bool next_run(std::int64_t most, RowRun& out) override {
    if (!open_slot() || open_->run.size() == 0) return false;
    open_->run.slice(given_, std::min(most, open_->run.size() - given_), out);
    advance(out.size());
    return true;
  }

  Readiness await(std::chrono::milliseconds limit) override {
    if (open_ != nullptr) return Readiness::kReady;
    if (!window_.has_threads()) return Readiness::kUnknown;
    prepare();
    const Window::Head head = window_.await(limit);
    if (head == Window::Head::kEnd) return Readiness::kUnknown;
    return head == Window::Head::kReady ? Readiness::kReady : Readiness::kPending;
  }

  std::int64_t skip(std::int64_t count) override {
    return begun_ ? Cursor::skip(count) : work_->skip(*input_, count);
  }

  Snapshot save() override {
    if (!begun_) return input_->save();
    return {stamp_.position.data, stamp_.position.skip + progress_ - stamp_.progress};
  }

  void restore(const Snapshot& snapshot) override { input_->restore(snapshot); }
  bool seeks() const override { return !begun_ && input_seeks_; }
  bool times_itself() const override { return window_.has_threads(); }

  std::int64_t progress(std::int64_t /*given*/) const override {
    return begun_ ? progress_ : input_->progress(0);
  }

 private:
  static constexpr Seconds kStampInterval = 0.01;
  static constexpr int kPullsPerClockReading = 7;  // So that few stamps spoil a Window's timings.
  static constexpr std::size_t kMostBytesOfRows = 4 << 20;

  void prepare() {
    if (begun_) return;
    progress_ = input_->progress(0);
    stamp_ = {input_->save(), progress_};
    begun_ = true;
  }

  // Returns false at the end.
  bool open_slot() {
    if (open_ != nullptr) return true;
    prepare();
    open_ = static_cast<ItemSlot*>(window_.next());
    given_ = 0;
    if (open_ == nullptr && last_ != nullptr) pass(*std::exchange(last_, nullptr));
    return open_ != nullptr;
  }

  // Notes that `count` more of the open slot's results have been given.
  void advance(std::int64_t count) {
    given_ += count;
    const std::int64_t left = std::max(open_->run.size(), std::ssize(open_->rows)) - given_;
    progress_ =
        open_->row_progress.empty() ? open_->progress - left : open_->row_progress[given_ - 1];
    if (left > 0) return;
    open_->run.clear();
    open_->rows.clear();
    pass(*std::exchange(open_, nullptr));
  }

  // Moves the reader's position past `slot`.
  void pass(ItemSlot& slot) {
    if (slot.stamp) stamp_ = *std::exchange(slot.stamp, std::nullopt);
    if (slot.stamp_demanded) context_.demand_stamp();
    progress_ = slot.progress;
  }

  bool pull(Slot& any) override {
    auto& slot = static_cast<ItemSlot&>(any);
    const bool in_rows = work_->rows_per_slot() > 0;
    const bool pulled = (!in_rows || pull_rows(slot)) && work_->pull(*input_, slot);
    driver_.consumed += slot.consumed;
    if (driver_.fatal) {  // The input must not be called again.
      slot.progress = slot.row_progress[slot.consumed - 1];
      return true;
    }
    slot.progress = input_->progress(driver_.consumed);
    slot.stamp_demanded = std::exchange(driver_.stamp_due, false);
    const bool reads_clock =
        !input_seeks_ && (in_rows || driver_.pulls++ % kPullsPerClockReading == 0);
    if (slot.stamp_demanded || (reads_clock && now() >= driver_.next_stamp)) stamp(slot);
    if (!pulled) last_ = &slot;
    return pulled;
  }

  // Returns false if there are none. A stamp can only follow a slot, so a demand for one ends it.
  bool pull_rows(ItemSlot& slot) {
    if (driver_.fatal) std::rethrow_exception(driver_.fatal);
    slot.row_progress.clear();
    slot.consumed = 0;
    try {
      std::size_t bytes = 0;
      for (Item item; input_->next(item);) {
        bytes += nbytes(item.element);
        slot.row_progress.push_back(input_->progress(driver_.consumed + slot.consumed + 1));
        slot.rows.push_back(std::exchange(item, {}));
        ++slot.consumed;
        const bool is_full = slot.consumed == work_->rows_per_slot() || bytes >= kMostBytesOfRows;
        if (is_full || driver_.stamp_due || context_.resources->lockstep) break;
      }
    } catch (...) {
      if (slot.consumed == 0) throw;
      driver_.fatal = std::current_exception();  // Its place is after these rows.
    }
    return slot.consumed > 0;
  }

  // A stamp bounds how much restoring has to skip, and must cost little next to the work.
  void stamp(ItemSlot& slot) {
    const Seconds start = now();
    slot.stamp = {input_->save(), slot.progress};
    driver_.next_stamp = start + std::max(kStampInterval, 50 * (now() - start));
  }

  void fill(Slot& slot, std::int64_t begin, std::int64_t end) const noexcept override {
    work_->fill(static_cast<ItemSlot&>(slot), begin, end);
  }

  void finish(Slot& slot) override { work_->finish(static_cast<ItemSlot&>(slot)); }

  std::size_t bytes(const Slot& slot) const override {
    return work_->bytes(static_cast<const ItemSlot&>(slot));
  }

  std::unique_ptr<Slot> make_slot() const override { return work_->make_slot(); }
  bool has_room() const override { return work_->has_room(); }

  bool is_trivial() const override {
    const Work& work = *work_;
    return typeid(work) == typeid(Work);
  }

  const std::unique_ptr<Work> work_;
  const Context context_;
  CursorPtr input_;  // The driver's alone, once the Window has started.
  bool input_seeks_ = false;
  ItemSlot* last_ = nullptr;  // The slot at which the input ended. The driver's last act sets this.

  // Each thread's own variables have a cache line to themselves.
  struct alignas(64) {
    std::int64_t pulls = 0;
    std::int64_t consumed = 0;
    Seconds next_stamp = 0;
    bool stamp_due = false;
    std::exception_ptr fatal;
  } driver_;

  bool begun_ = false;
  ItemSlot::Stamp stamp_;  // The newest one that the reader has passed.
  std::int64_t progress_ = 0;
  ItemSlot* open_ = nullptr;  // The slot whose results the reader is being given,
  std::int64_t given_ = 0;    // and how many of them it has had.

  Window window_;  // Last, so that its threads end before anything that they use.
};

}  // namespace

CursorPtr open_window(std::unique_ptr<Work> work, const Schedule& schedule, InputOpener input,
                      const Context& context) {
  return std::make_unique<WindowCursor>(std::move(work), schedule, input, context);
}

}  // namespace headrace::internal

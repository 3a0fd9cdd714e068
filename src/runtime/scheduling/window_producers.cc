// The threads that fill a Window.
#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/system/process.h"
#include "runtime/scheduling/window.h"

namespace headrace::internal {
namespace {

using Kind = Schedule::Kind;

constexpr int kPullsPerMeasurement = 8;

// Calls `visit(entry, begin, end)` for each entry that `task` has parts in. The driver may be
// linking another entry to the last one, so that link is never read.
void for_each_piece(const auto& task, const auto& visit) {
  std::int64_t begin = task.begin;
  std::int64_t left = task.parts;
  for (auto* entry = task.first;; entry = entry->next, begin = 0) {
    const std::int64_t count = std::min(entry->slot->parts - begin, left);
    left -= count;
    if (count > 0) visit(*entry, begin, begin + count);
    if (left == 0) return;
  }
}

}  // namespace

// The driver's side.

void Window::drive() noexcept {
  become_library_thread("hr-driver");
  const WorkingFor working(*context_.resources);
  Entry* entry = nullptr;
  Timing timing;
  for (std::int64_t pulls = 0;; ++pulls) {
    // One critical section publishes the last entry and, as a rule, claims the next.
    Wakeups wakeups;
    mutex_.lock();
    const bool ended = entry != nullptr && entry->last;
    if (entry != nullptr) publish(*entry, timing, wakeups);
    if (!ended && !may_claim()) await_room(wakeups);
    entry = ended || cancelled_ ? nullptr : claim(wakeups);
    const bool fill_here = workers_ == 0 && unstarted_.parts == 0 && pacing_.fills_are_trivial();
    mutex_.unlock();
    send(wakeups);  // Before the pull, which may take for ever.
    if (entry == nullptr) return;
    context_.resources->tuner.poll();
    timing = produce(*entry, pulls % kPullsPerMeasurement == 0, fill_here);
  }
}

void Window::await_room(Wakeups& wakeups) {
  mutex_.unlock();
  send(std::exchange(wakeups, {}));
  std::optional<GentleWaking> gentle(std::in_place);
  mutex_.lock();
  while (!cancelled_ && !may_claim()) {
    driver_waits_ = true;
    full_ = size_ >= depth();
    gauge_idleness();
    mutex_.wait(driver_wakes_);
  }
  driver_waits_ = false;
  gauge_idleness();
  const Unlock unlock(mutex_);
  gentle.reset();
}

void Window::rouse_driver(Wakeups& wakeups) {
  if (driver_waits_ && depth() - size_ >= pacing_.refill(depth()) && may_claim()) {
    wakeups.driver = std::exchange(driver_waits_, false);
  }
  gauge_idleness();
}

Window::Timing Window::produce(Entry& entry, bool measure, bool fill_here) noexcept {
  const Span span(work_.is_trivial() ? nullptr : context_.account());
  Slot& slot = *entry.slot;
  Timing timing;
  try {
    const Seconds start = measure ? now() : 0;
    entry.last = !work_.pull(slot);
    if (measure) timing.pull = now() - start;
  } catch (...) {
    entry.last = true;
    entry.fatal = std::current_exception();
  }
  if (entry.last) slot.parts = 0;
  if (fill_here && slot.parts > 0) {
    const Seconds start = now();
    work_.fill(slot, 0, slot.parts);
    timing.fill = now() - start;
  }
  return timing;
}

void Window::publish(Entry& entry, const Timing& timing, Wakeups& wakeups) {
  std::int64_t& parts = entry.slot->parts;
  if (timing.pull) pacing_.pulled(*timing.pull, parts);
  if (timing.fill) pacing_.filled(*timing.fill, std::exchange(parts, 0));
  entry.next = nullptr;
  entry.unfinished = parts;
  (size_++ == 0 ? head_ : tail_->next) = &entry;
  tail_ = &entry;
  if (parts == 0) return complete(entry, wakeups);

  recharge(entry, std::max<std::int64_t>(work_.bytes(*entry.slot), slot_bytes_));
  if (unstarted_.parts == 0) unstarted_ = {&entry, 0, 0};
  unstarted_.parts += parts;
  recruit(wakeups);
}

bool Window::may_claim() const {
  if (context_.resources->lockstep.load(std::memory_order_relaxed))
    return size_ == 0 && reader_waits_;
  if (size_ == 0) return reader_waits_ || work_.has_room();
  return size_ < depth() && context_.resources->budget.allows(slot_bytes_) && work_.has_room();
}

Window::Entry* Window::claim(Wakeups& wakeups) {
  if (spare_ != nullptr) return std::exchange(spare_, spare_->next);
  try {
    auto entry = std::make_unique<Entry>();
    entry->slot = work_.make_slot();
    return entries_.emplace_back(std::move(entry)).get();
  } catch (...) {
    driver_error_ = std::current_exception();
    wakeups.reader = true;
    return nullptr;
  }
}

// The workers' side.

bool Window::run() noexcept {
  Task task{};
  {
    const Lock lock(mutex_);
    if (!may_start()) {
      --workers_;
      gauge_idleness();
      return false;
    }
    task = start_task();
    gauge_.begin_call();
  }

  const WorkingFor working(*context_.resources);
  const Times charged = charged_by_thread();
  const Seconds start = now();
  {
    const Span span(context_.account());
    for_each_piece(task, [&](Entry& entry, std::int64_t begin, std::int64_t end) {
      work_.fill(*entry.slot, begin, end);
    });
  }
  const Seconds time = now() - start;

  Wakeups wakeups;
  mutex_.lock();
  pacing_.filled(time, task.parts);
  gauge_.end_call(task.parts, time, charged_by_thread() - charged);
  for_each_piece(
      task, [&](Entry& entry, std::int64_t begin, std::int64_t end) ABSL_NO_THREAD_SAFETY_ANALYSIS {
        entry.unfinished -= end - begin;
        if (entry.unfinished == 0) complete(entry, wakeups);
      });
  const bool again = may_start() && workers_ <= pacing_.calls();
  if (!again) --workers_;

  recruit(wakeups);
  rouse_driver(wakeups);  // The measurements may have raised the depth.
  mutex_.unlock();
  send(wakeups);
  // One slow batch may keep the driver asleep for longer than the tuner should wait.
  if (schedule_.kind == Kind::kBlocking) context_.resources->tuner.poll();
  return again;
}

bool Window::may_start() const {
  // Slots were claimed on a guess at their size. If it proves too low, the later ones wait.
  return unstarted_.parts > 0 && !cancelled_ &&
         (unstarted_.first == head_ || unstarted_.begin > 0 ||
          context_.resources->budget.allows(0));
}

Window::Task Window::start_task() {
  Task task = unstarted_;
  task.parts = std::min(task.parts, pacing_.grain());
  unstarted_.parts -= task.parts;
  unstarted_.begin += task.parts;
  while (unstarted_.parts > 0 && unstarted_.begin >= unstarted_.first->slot->parts) {
    unstarted_.begin -= unstarted_.first->slot->parts;
    unstarted_.first = unstarted_.first->next;
  }
  return task;
}

void Window::recruit(Wakeups& wakeups) {
  if (!may_start() || workers_ >= pacing_.calls()) return;
  const std::int64_t tasks = divide_up(unstarted_.parts, pacing_.grain());
  const auto count = static_cast<int>(std::min<std::int64_t>(pacing_.calls() - workers_, tasks));
  workers_ += count;
  wakeups.workers += count;
}

void Window::complete(Entry& entry, Wakeups& wakeups) {
  ++ready_;
  if (!entry.last)
    recharge(entry, slot_bytes_ = static_cast<std::int64_t>(work_.bytes(*entry.slot)));
  if (&entry != head_ && schedule_.ordered) return;
  wakeups.head_ready = true;
  wakeups.reader = std::exchange(reader_waits_, false);
}

void Window::recharge(Entry& entry, std::int64_t bytes) {
  const std::int64_t more = bytes - std::exchange(entry.charge, bytes);
  bytes_ += more;
  context_.resources->budget.charge(more);
}

}  // namespace headrace::internal

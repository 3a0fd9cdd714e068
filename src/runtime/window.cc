#include "runtime/window.h"

#include <algorithm>
#include <typeinfo>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/arithmetic.h"
#include "core/process.h"

namespace headrace::internal {
namespace {

using namespace std::chrono_literals;
using Kind = Schedule::Kind;

constexpr auto kSpinTime = 50us;
constexpr Seconds kStampInterval = 0.01;
constexpr int kPullsPerMeasurement = 8;

Context for_input(Context context, std::stop_token stop, bool& stamp_due) {
  context.stamp_due = &stamp_due;
  context.stop = std::move(stop);
  ++context.windows_downstream;
  return context;
}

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

Window::Window(std::unique_ptr<Work> work, const Schedule& schedule, InputOpener input,
               const Context& context)
    : schedule_(schedule),
      context_(context),
      input_(input(for_input(context, stop_input_.get_token(), stamp_due_))),
      input_seeks_(input_->seeks()),
      work_(std::move(work)),
      pacing_(schedule),
      on_stop_(context.stop, [this] { cancel(); }) {
  if (!schedule.ordered) context.resources->save_obstacle.note(kUnorderedObstacle);
}

Window::~Window() {
  cancel();
  if (started()) driver_.join();
  if (executor_ != nullptr) executor_->close();
  context_.resources->tuner.leave(*this, context_.meter);
  const Lock lock(mutex_);
  for (Entry* entry = head_; entry != nullptr; entry = entry->next) recharge(*entry, 0);
}

void Window::start() {
  progress_ = input_->progress(0);
  stamp_ = {input_->save(), progress_};
  if (schedule_.kind == Kind::kPool) {
    executor_ = pool_executor(*this, context_.resources->pool_share, context_.windows_downstream);
  } else if (schedule_.kind == Kind::kBlocking) {
    executor_ = thread_executor(*this);
  }
  context_.resources->tuner.join(*this, context_.meter, schedule_.knobs());
  driver_ = std::thread([this] { drive(); });
}

void Window::cancel() {
  {
    const Lock lock(mutex_);
    cancelled_ = true;
  }
  send({.head_ready = true, .reader = true, .driver = true});
  stop_input_.request_stop();
}

void Window::send(const Wakeups& wakeups) {
  if (wakeups.head_ready) ready_signal_.fetch_add(1, std::memory_order_relaxed);
  if (wakeups.workers > 0) executor_->submit(wakeups.workers);
  if (wakeups.reader) reader_wakes_.notify_one();
  if (wakeups.driver) driver_wakes_.notify_one();
}

// The tuner's side.

Tunable::Report Window::report() {
  const Lock lock(mutex_);
  return {gauge_.take(), depth(), slot_bytes_, bytes_};
}

void Window::apply(const Settings& settings) {
  Wakeups wakeups;
  {
    const Lock lock(mutex_);
    pacing_.apply(settings);
    gauge_.buffers.set(1);
    if (schedule_.parallel()) gauge_.calls.set(pacing_.calls());
    recruit(wakeups);
    rouse_driver(wakeups);
  }
  send(wakeups);
}

void Window::gauge_idleness() {
  double idle = driver_waits_ ? 1 : 0;
  if (schedule_.parallel())
    idle *= std::max(1 - static_cast<double>(workers_) / pacing_.calls(), 0.0);
  gauge_.held.set(full_ ? idle : 0);
  gauge_.over_budget.set(full_ ? 0 : idle);
}

// The reader's side.

bool Window::next(Item& out) {
  if (ended_) return false;
  if (in_pool_job()) {
    fail(Code::kFailedPrecondition,
         "a parallel map function cannot wait for an iterator that was made outside it; make the "
         "iterator inside the function, or give the map blocking = true");
  }
  if (!started()) start();

  Entry& entry = take_head();
  if (entry.stamp) stamp_ = *std::exchange(entry.stamp, std::nullopt);
  if (entry.stamp_demanded) context_.demand_stamp();
  progress_ = entry.progress;
  ended_ = entry.last;
  if (entry.fatal) std::rethrow_exception(std::exchange(entry.fatal, nullptr));
  if (ended_) return false;
  work_->finish(*entry.slot);
  std::swap(out, entry.slot->item);
  entry.slot->item.clear();
  return true;
}

Readiness Window::await(std::chrono::milliseconds limit) {
  if (ended_) return Readiness::kUnknown;
  if (!started()) start();
  const Lock lock(mutex_);
  if (!head_ready() && (limit == 0ms || !await_head(Clock::now() + limit)))
    return Readiness::kPending;
  return head_->last ? Readiness::kUnknown : Readiness::kReady;
}

std::int64_t Window::skip(std::int64_t count) {
  return started() ? Cursor::skip(count) : work_->skip(*input_, count);
}

Snapshot Window::save() {
  if (!started()) return input_->save();
  return {stamp_.position.data, stamp_.position.skip + progress_ - stamp_.progress};
}

Window::Entry& Window::take_head() {
  Wakeups wakeups;
  {
    const Lock lock(mutex_);
    if (taken_ != nullptr) taken_->next = std::exchange(spare_, taken_);
    while (!head_ready()) {
      if (await_head(InterruptScope::active() ? Clock::now() + kInterruptInterval / 2
                                              : Clock::time_point::max()))
        break;
      const Unlock unlock(mutex_);
      InterruptScope::poll();
    }
    taken_ = std::exchange(head_, head_->next);
    --size_;
    recharge(*taken_, 0);
    gauge_.took(std::exchange(waited_, false), ready_--);
    recruit(wakeups);
    rouse_driver(wakeups);
  }
  send(wakeups);
  return *taken_;
}

// Returns whether the head is ready.
bool Window::await_head(Clock::time_point deadline) {
  const Span waiting(nullptr);
  waited_ = true;
  gauge_.starved.set(1);
  const absl::Cleanup fed = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { gauge_.starved.set(0); };
  if (pacing_.worth_spinning() && allowance().cores > 1) spin();
  while (!head_ready()) {
    if (cancelled_) fail(Code::kCancelled, "the iterator was closed");
    if (driver_error_ && head_ == nullptr) std::rethrow_exception(driver_error_);
    const Clock::duration left = deadline - Clock::now();
    if (left <= 0s) return false;
    reader_waits_ = true;
    if (driver_waits_ && may_claim()) driver_wakes_.notify_one();
    if (!on_library_thread() && in_tbb_task()) {
      lend_thread();
    } else if (deadline == Clock::time_point::max()) {
      mutex_.wait(reader_wakes_);
    } else {
      mutex_.wait_for(reader_wakes_, left);
    }
  }
  reader_waits_ = false;
  return true;
}

void Window::spin() {
  const std::uint32_t signal = ready_signal_.load(std::memory_order_relaxed);
  const Unlock unlock(mutex_);
  const Clock::time_point deadline = Clock::now() + kSpinTime;
  while (ready_signal_.load(std::memory_order_relaxed) == signal && Clock::now() < deadline)
    relax();
}

// The program's own oneTBB tasks may be holding every worker while they wait for this iterator.
void Window::lend_thread() {
  mutex_.unlock();
  const bool helped = help_pool(context_.resources->pool_share);
  mutex_.lock();
  if (!helped && !head_ready()) mutex_.wait_for(reader_wakes_, 1ms);
}

bool Window::head_ready() {
  if (head_ == nullptr || cancelled_) return false;
  if (!schedule_.ordered && head_->unfinished > 0) overtake();
  return head_->unfinished == 0;
}

// Moves the first finished entry to the head. Tasks here are of one entry, so they follow no links.
void Window::overtake() {
  for (Entry* before = head_; before != tail_; before = before->next) {
    Entry* entry = before->next;
    if (entry->unfinished > 0 || entry->last) continue;
    if (entry == tail_) tail_ = before;
    before->next = std::exchange(entry->next, head_);
    head_ = entry;
    return;
  }
}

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
  mutex_.lock();
  while (!cancelled_ && !may_claim()) {
    driver_waits_ = true;
    full_ = size_ >= depth();
    gauge_idleness();
    mutex_.wait(driver_wakes_);
  }
  driver_waits_ = false;
  gauge_idleness();
}

void Window::rouse_driver(Wakeups& wakeups) {
  if (driver_waits_ && depth() - size_ >= pacing_.refill(depth()) && may_claim()) {
    wakeups.driver = std::exchange(driver_waits_, false);
  }
  gauge_idleness();
}

Window::Timing Window::produce(Entry& entry, bool measure, bool fill_here) noexcept {
  // A plain Work only passes items on, which costs less than timing it would.
  const Work& work = *work_;
  const Span span(typeid(work) == typeid(Work) ? nullptr : context_.account());
  Slot& slot = *entry.slot;
  Timing timing;
  try {
    const Seconds start = measure ? now() : 0;
    entry.last = !work_->pull(*input_, slot);
    entry.progress = input_->progress(consumed_ += slot.consumed);
    if (measure) timing.pull = now() - start;
    entry.stamp_demanded = std::exchange(stamp_due_, false);
    if (entry.stamp_demanded || (measure && !input_seeks_ && start >= next_stamp_)) stamp(entry);
  } catch (...) {
    entry.last = true;
    entry.fatal = std::current_exception();
  }
  if (entry.last) slot.parts = 0;
  if (fill_here && slot.parts > 0) {
    const Seconds start = now();
    work_->fill(slot, 0, slot.parts);
    timing.fill = now() - start;
  }
  return timing;
}

// A stamp bounds how much restoring has to skip, and must cost little next to the work.
void Window::stamp(Entry& entry) {
  const Seconds start = now();
  entry.stamp = {input_->save(), entry.progress};
  next_stamp_ = start + std::max(kStampInterval, 50 * (now() - start));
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

  recharge(entry, std::max<std::int64_t>(work_->bytes(*entry.slot), slot_bytes_));
  if (unstarted_.parts == 0) unstarted_ = {&entry, 0, 0};
  unstarted_.parts += parts;
  recruit(wakeups);
}

bool Window::may_claim() const {
  if (context_.resources->lockstep.load(std::memory_order_relaxed))
    return size_ == 0 && reader_waits_;
  if (size_ == 0) return reader_waits_ || work_->has_room();
  return size_ < depth() && context_.resources->budget.allows(slot_bytes_) && work_->has_room();
}

Window::Entry* Window::claim(Wakeups& wakeups) {
  if (spare_ != nullptr) return std::exchange(spare_, spare_->next);
  try {
    auto entry = std::make_unique<Entry>();
    entry->slot = work_->make_slot();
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
      work_->fill(*entry.slot, begin, end);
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
    recharge(entry, slot_bytes_ = static_cast<std::int64_t>(work_->bytes(*entry.slot)));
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

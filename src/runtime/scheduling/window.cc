// A Window's life, and the sides of it that the reader and the tuner see.
#include "runtime/scheduling/window.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/system/process.h"

namespace headrace::internal {
namespace {

using namespace std::chrono_literals;
using Kind = Schedule::Kind;

constexpr auto kSpinTime = 50us;

}  // namespace

Window::Window(SlotWork& work, const Schedule& schedule, const Context& context)
    : schedule_(schedule),
      context_(context),
      work_(work),
      pacing_(schedule),
      on_stop_(context.stop, [this] { cancel(); }) {}

Window::~Window() {
  cancel();
  if (started()) driver_.join();
  if (executor_ != nullptr) executor_->close();
  context_.resources->tuner.leave(*this, context_.meter);
  const Lock lock(mutex_);
  for (Entry* entry = head_; entry != nullptr; entry = entry->next) recharge(*entry, 0);
}

Context Window::upstream() const {
  Context context = context_;
  context.stop = stop_input_.get_token();
  ++context.windows_downstream;
  return context;
}

void Window::start() {
  if (schedule_.parallel() && executor_ == nullptr) {  // A try that found no thread leaves one.
    executor_ =
        schedule_.kind == Kind::kBlocking
            ? thread_executor(*this)
            : pool_executor(*this, context_.resources->pool_share, context_.windows_downstream);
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

Slot* Window::next() {
  if (ended_) return nullptr;
  if (!has_threads()) return make_inline();
  if (in_pool_job()) {
    fail(Code::kFailedPrecondition,
         "a parallel map function cannot wait for an iterator that was made outside it; make the "
         "iterator inside the function, or give the map blocking = true");
  }
  if (!started()) start();

  Entry& entry = take_head();
  ended_ = entry.last;
  if (entry.fatal) std::rethrow_exception(std::exchange(entry.fatal, nullptr));
  if (ended_) return nullptr;
  work_.finish(*entry.slot);
  return entry.slot.get();
}

Slot* Window::make_inline() {
  if (inline_slot_ == nullptr) inline_slot_ = work_.make_slot();
  ended_ = !work_.pull(*inline_slot_);
  if (ended_) return nullptr;
  if (inline_slot_->parts > 0) work_.fill(*inline_slot_, 0, inline_slot_->parts);
  work_.finish(*inline_slot_);
  return inline_slot_.get();
}

Window::Head Window::await(std::chrono::milliseconds limit) {
  if (ended_) return Head::kEnd;
  if (!has_threads()) return Head::kReady;
  if (!started()) start();
  const Lock lock(mutex_);
  if (!head_ready() && (limit == 0ms || !await_head(Clock::now() + limit))) return Head::kPending;
  return head_->last ? Head::kEnd : Head::kReady;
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

}  // namespace headrace::internal

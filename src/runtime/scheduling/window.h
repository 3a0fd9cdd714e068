// The one scheduler. Prefetching, parallel maps, staging and the readers of files all run on it.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "core/system/mutex.h"
#include "runtime/context.h"
#include "runtime/scheduling/executor.h"
#include "runtime/scheduling/slot_work.h"
#include "runtime/tuning/pacing.h"
#include "runtime/tuning/tuner.h"

namespace headrace::internal {

// Makes the slots of a SlotWork ahead of their reader. It knows nothing of what a slot holds.
//
// A driver thread pulls slots and appends them to a queue. Workers fill their parts, oldest first,
// and finish in any order. The reader, which is whoever calls next(), takes only the head.
//
//   reader <- [head] - [filling] - [filling] - [unstarted] - [tail] <- driver
//
// Depth and the byte budget hold back new work only, and never the head, so it cannot deadlock.
// Threads start at the first next() or await(). If the schedule is serial or the context is not
// threaded, there are none, and next() does all the work.
class Window final : private Job, private Tunable {
 public:
  enum class Head : std::uint8_t { kReady, kPending, kEnd };

  // `work` must outlive the Window.
  Window(SlotWork& work, const Schedule& schedule, const Context& context);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  // The context for whatever pull() calls. Its stop is requested when the Window closes.
  Context upstream() const;

  // Waits for the next slot, which is the caller's until the next call. Returns null at the end.
  // Rethrows what pull() has thrown, in that slot's place.
  Slot* next();

  // Waits up to `limit` for the next slot, without taking it.
  Head await(std::chrono::milliseconds limit);

  bool started() const { return driver_.joinable(); }
  bool has_threads() const {
    return context_.threaded && schedule_.kind != Schedule::Kind::kSerial;
  }

 private:
  using Clock = std::chrono::steady_clock;

  // A slot's place in the queue.
  struct Entry {
    std::unique_ptr<Slot> slot;
    Entry* next = nullptr;
    std::int64_t unfinished = 0;  // Parts.
    std::int64_t charge = 0;      // Bytes of the budget.
    bool last = false;            // Whether pull() has reported the end, or thrown `fatal`.
    std::exception_ptr fatal;
  };

  // Consecutive parts, starting at part `begin` of `first`.
  struct Task {
    Entry* first;
    std::int64_t begin;
    std::int64_t parts;
  };

  // What the driver measured while it made an entry.
  struct Timing {
    std::optional<Seconds> pull;
    std::optional<Seconds> fill;
  };

  // Wake-ups that are decided under the lock, and sent after it so that nobody wakes into it.
  struct Wakeups {
    bool head_ready = false;
    bool reader = false;
    bool driver = false;
    int workers = 0;
  };

  Slot* make_inline();
  void start();
  void cancel();
  void send(const Wakeups& wakeups);
  std::int64_t depth() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return pacing_.depth(slot_bytes_);
  }

  // The tuner's side.
  Report report() override;
  void apply(const Settings& settings) override;
  void gauge_idleness() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // The reader's side.
  Entry& take_head();
  bool await_head(Clock::time_point deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void spin() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void lend_thread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool head_ready() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void overtake() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // The driver's side.
  void drive() noexcept;
  Timing produce(Entry& entry, bool measure, bool fill_here) noexcept;
  void publish(Entry& entry, const Timing& timing, Wakeups& wakeups)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool may_claim() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void await_room(Wakeups& wakeups) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void rouse_driver(Wakeups& wakeups) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Entry* claim(Wakeups& wakeups) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // The workers' side.
  bool run() noexcept override;
  bool may_start() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Task start_task() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void recruit(Wakeups& wakeups) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void complete(Entry& entry, Wakeups& wakeups) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void recharge(Entry& entry, std::int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Schedule schedule_;
  const Context context_;
  SlotWork& work_;
  std::stop_source stop_input_;

  // The reader's alone.
  std::unique_ptr<Slot> inline_slot_;
  Entry* taken_ = nullptr;
  bool waited_ = false;  // For the present head.
  bool ended_ = false;

  Mutex mutex_;
  std::condition_variable reader_wakes_;
  std::condition_variable driver_wakes_;
  Pacing pacing_ ABSL_GUARDED_BY(mutex_);
  Gauge gauge_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Entry>> entries_ ABSL_GUARDED_BY(mutex_);
  Entry* spare_ ABSL_GUARDED_BY(mutex_) = nullptr;  // A stack of entries to reuse.
  Entry* head_ ABSL_GUARDED_BY(mutex_) = nullptr;
  Entry* tail_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::int64_t size_ ABSL_GUARDED_BY(mutex_) = 0;
  std::int64_t ready_ ABSL_GUARDED_BY(mutex_) = 0;
  std::int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  Task unstarted_ ABSL_GUARDED_BY(mutex_) = {};
  int workers_ ABSL_GUARDED_BY(mutex_) = 0;              // Submitted, and not yet given up.
  std::int64_t slot_bytes_ ABSL_GUARDED_BY(mutex_) = 0;  // Of the last slot completed.
  bool reader_waits_ ABSL_GUARDED_BY(mutex_) = false;
  bool driver_waits_ ABSL_GUARDED_BY(mutex_) = false;
  bool full_ ABSL_GUARDED_BY(mutex_) = false;  // Whether it is the depth that it waits for.
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  std::exception_ptr driver_error_ ABSL_GUARDED_BY(mutex_);  // It had no entry to put this in.

  // Changes whenever the head becomes ready, so that the reader can spin without the lock.
  alignas(64) std::atomic<std::uint32_t> ready_signal_ = 0;

  std::unique_ptr<Executor> executor_;
  std::thread driver_;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace headrace::internal

#include "storage/errand.h"

#include <algorithm>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "core/errors.h"
#include "core/system/interrupts.h"
#include "core/system/mutex.h"
#include "core/system/process.h"

namespace headrace::internal {
namespace {

thread_local const Errand* innermost_errand = nullptr;
thread_local bool visits_for_another = false;

// The numbers that visit_in_parallel() has yet to visit. Thread-safe.
class Visits {
 public:
  explicit Visits(std::size_t count) : end_(count) {}

  void work(const std::function<void(std::size_t)>& visit) {
    for (std::size_t number = next_++; number < end_; number = next_++) {
      try {
        Errand::poll();
        visit(number);
      } catch (...) {
        const Lock lock(mutex_);
        if (number >= end_) return;
        end_ = number;
        failure_ = std::current_exception();
      }
    }
  }

  void throw_if_failed() {
    const Lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> end_;
  Mutex mutex_;
  std::exception_ptr failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::string Traffic::describe() const {
  const std::int64_t count = requests;
  if (count == 0 && cached_bytes == 0) return "";
  const auto megabytes = [](std::int64_t size) { return static_cast<double>(size) / 1e6; };
  std::string text = absl::StrFormat(
      "Remote storage gave %.1f MB in %d requests, after %d retries, and the cache folder %.1f MB.",
      megabytes(bytes), count, retries.load(), megabytes(cached_bytes));
  if (count == 0) return text;
  const double each = 1e3 / static_cast<double>(count);
  absl::StrAppendFormat(
      &text,
      " A request waited %.1f ms for its reply, and took %.1f ms to receive it. So any wait is for "
      "%s",
      waiting * each, receiving * each,
      waiting > receiving
          ? "latency: leave the calls on AUTOTUNE, and read in larger pieces, as shards and "
            "block_shuffle do."
          : "bandwidth: more requests would not help, so set a cache folder, or store fewer "
            "bytes.");
  return text;
}

const Errand& Errand::current() {
  static const auto& endless = *new Errand;
  return innermost_errand != nullptr ? *innermost_errand : endless;
}

void Errand::poll() {
  if (current().stop.stop_requested()) fail(Code::kCancelled, "the iterator was closed");
  InterruptScope::poll();
}

void Errand::pause(Seconds time) {
  const Seconds end = now() + time;
  for (Seconds left = time; left > 0; left = end - now()) {
    poll();
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::min(left, in_seconds(kInterruptInterval))));
  }
}

ErrandScope::ErrandScope(const Errand& errand) : outer_(std::exchange(innermost_errand, &errand)) {}

ErrandScope::~ErrandScope() { innermost_errand = outer_; }

std::unique_lock<std::timed_mutex> take_turn(std::timed_mutex& mutex) {
  std::unique_lock turn(mutex, std::try_to_lock);
  // By the system's clock, since ThreadSanitizer does not follow a wait by the steady one.
  while (!turn && !turn.try_lock_until(std::chrono::system_clock::now() + kInterruptInterval))
    Errand::poll();
  return turn;
}

void visit_in_parallel(std::size_t count, int threads,
                       const std::function<void(std::size_t)>& visit) {
  const std::size_t helpers = std::min<std::size_t>(count, threads);
  if (helpers <= 1 || visits_for_another) {
    for (std::size_t number = 0; number < count; ++number) {
      Errand::poll();
      visit(number);
    }
    return;
  }
  Visits visits(count);
  std::stop_source stop;
  const Errand errand{stop.get_token(), Errand::current().traffic};
  std::vector<std::future<void>> done;  // Each waits for its thread when it goes.
  const absl::Cleanup give_up = [&] { stop.request_stop(); };
  while (done.size() < helpers) {
    done.push_back(std::async(std::launch::async, [&] {
      become_library_thread("hr-storage");
      visits_for_another = true;
      const ErrandScope scope(errand);
      visits.work(visit);
    }));
  }
  for (const std::future<void>& helper : done) {
    while (helper.wait_for(kInterruptInterval) != std::future_status::ready) Errand::poll();
  }
  visits.throw_if_failed();
}

}  // namespace headrace::internal

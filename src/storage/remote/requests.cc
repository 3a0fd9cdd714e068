#include "storage/remote/requests.h"

#include <deque>
#include <future>
#include <random>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/errors.h"
#include "core/system/interrupts.h"
#include "core/system/mutex.h"
#include "core/system/process.h"
#include "storage/errand.h"

namespace headrace::internal {
namespace {

// The pauses double, and add up to about six seconds.
constexpr int kMostTries = 7;
constexpr Seconds kFirstPause = 0.1;

using Failure = std::optional<std::pair<Code, std::string>>;

// Threads that nobody joins, since a stalled call may keep one for long. They are used again, as a
// new one must fault in its stack and its heap, and perhaps a state for Python. Thread-safe.
class RequestThreads {
 public:
  static RequestThreads& all() {
    static const auto& threads = *new PerProcess<RequestThreads>;
    return threads.get();
  }

  void start(std::packaged_task<Failure()> task) {
    const Lock lock(mutex_);
    if (std::ssize(tasks_) >= idle_) {
      std::thread([this] { serve(); }).detach();
      ++idle_;
    }
    tasks_.push_back(std::move(task));
    added_.notify_one();
  }

 private:
  void serve() {
    constexpr std::chrono::seconds kIdleLife{5};
    become_library_thread("hr-request");
    const Lock lock(mutex_);
    while (true) {
      if (tasks_.empty()) mutex_.wait_for(added_, kIdleLife);
      --idle_;
      if (tasks_.empty() && now() - last_start_ > in_seconds(kIdleLife)) return;
      if (!tasks_.empty()) run_next();
      ++idle_;
    }
  }

  void run_next() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    auto task = std::move(tasks_.front());
    tasks_.pop_front();
    last_start_ = now();
    const Unlock unlock(mutex_);
    std::exchange(task, {})();
  }

  Mutex mutex_;
  std::condition_variable added_;
  std::deque<std::packaged_task<Failure()>> tasks_ ABSL_GUARDED_BY(mutex_);
  int idle_ ABSL_GUARDED_BY(mutex_) = 0;
  Seconds last_start_ ABSL_GUARDED_BY(mutex_) = 0;
};

void run_apart(const std::function<void(const std::stop_token&)>& attempt) {
  Errand::poll();
  std::stop_source stop;
  const absl::Cleanup give_up = [&] { stop.request_stop(); };
  std::packaged_task task([attempt, token = stop.get_token()]() -> Failure {
    try {
      attempt(token);
    } catch (const Error& error) {
      return std::pair(error.code(), error.cause());
    } catch (const std::exception& error) {
      return std::pair(Code::kFailedPrecondition, error.what());
    }
    return std::nullopt;
  });
  std::future<Failure> outcome = task.get_future();
  RequestThreads::all().start(std::move(task));
  while (outcome.wait_for(kInterruptInterval) != std::future_status::ready) Errand::poll();
  if (const Failure failure = outcome.get()) fail(failure->first, failure->second);
}

}  // namespace

void run_request(const std::function<void(const std::stop_token&)>& attempt) {
  for (int tries = 1;; ++tries) {
    try {
      return run_apart(attempt);
    } catch (const Error& error) {
      if (error.code() != Code::kUnavailable) throw;
      if (tries == kMostTries)
        fail(error.code(), "gave up after ", tries, " tries: ", error.cause());
    }
    if (const auto& traffic = Errand::current().traffic) ++traffic->retries;
    // Requests that were throttled together should not come back together.
    std::random_device entropy;
    const double spread = std::uniform_real_distribution(0.5, 1.5)(entropy);
    Errand::pause(spread * kFirstPause * (1 << (tries - 1)));
  }
}

}  // namespace headrace::internal

// Coordinator and QueueRunner. Threads share ownership of all that they touch, since one that
// ignores a stop request is left running.
#include <atomic>
#include <condition_variable>
#include <thread>

#include "core/errors.h"
#include "core/system/mutex.h"
#include "headrace/queue.h"
#include "runtime/queue/queue.h"

namespace headrace {

using namespace internal;
using Clock = std::chrono::steady_clock;

namespace {

bool is_clean_end(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& known) {
    return known.code() == Code::kOutOfRange;
  } catch (...) {
    return false;
  }
}

}  // namespace

struct Coordinator::State {
  void request_stop(std::exception_ptr cause) {
    std::vector<FIFOQueue> closing;
    {
      const Lock lock(mutex);
      if (std::exchange(stopping, true)) return;
      if (cause && is_clean_end(cause)) cause = nullptr;
      error = cause;
      closing.swap(queues);
    }
    // First, or a producer that sees the stop could close its queue as if all were well.
    for (const FIFOQueue& queue : closing) Queue::of(queue)->fail_with(cause);
    stop.request_stop();
    changed.notify_all();
  }

  // Returns whether `done()` came true before `limit` had passed.
  bool wait(std::chrono::milliseconds limit, const auto& done)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    const Clock::time_point deadline =
        Clock::now() + std::min<std::chrono::milliseconds>(limit, std::chrono::years(100));
    while (!done() && Clock::now() < deadline) mutex.wait_for(changed, deadline - Clock::now());
    return done();
  }

  // Waits for the threads, and returns how many outlived `grace`.
  int join(std::chrono::milliseconds grace) {
    const Lock lock(mutex);
    while (running > 0 && !stopping) mutex.wait(changed);
    wait(grace, [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return running == 0; });
    for (std::thread& thread : std::exchange(threads, {}))
      running == 0 ? thread.join() : thread.detach();
    return running;
  }

  std::stop_source stop;
  Mutex mutex;
  std::condition_variable changed;
  bool stopping ABSL_GUARDED_BY(mutex) = false;
  std::exception_ptr error ABSL_GUARDED_BY(mutex);
  std::vector<FIFOQueue> queues ABSL_GUARDED_BY(mutex);
  std::vector<std::thread> threads ABSL_GUARDED_BY(mutex);  // Those not yet joined or given up on.
  int running ABSL_GUARDED_BY(mutex) = 0;
};

Coordinator::Coordinator() : state_(std::make_shared<State>()) {}

Coordinator::~Coordinator() {
  request_stop();
  state_->mutex.lock();
  const bool joined = state_->threads.empty();
  state_->mutex.unlock();
  if (!joined) state_->join(std::chrono::seconds(120));
}

void Coordinator::request_stop(std::exception_ptr error) { state_->request_stop(std::move(error)); }

bool Coordinator::should_stop() const { return wait_for_stop({}); }

std::stop_token Coordinator::stop_token() const { return state_->stop.get_token(); }

bool Coordinator::wait_for_stop(std::chrono::milliseconds limit) const {
  const Lock lock(state_->mutex);
  return state_->wait(limit, [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return state_->stopping; });
}

void Coordinator::join(std::chrono::milliseconds grace) {
  const int stragglers = state_->join(grace);
  const Lock lock(state_->mutex);
  if (state_->error) std::rethrow_exception(state_->error);
  if (stragglers > 0) {
    throw Error(Code::kFailedPrecondition,
                absl::StrCat(stragglers, " of the producers did not return after the stop request"),
                "join");
  }
}

QueueRunner::QueueRunner(FIFOQueue queue, std::vector<Producer> producers)
    : queue_(std::move(queue)), producers_(std::move(producers)) {
  require(!producers_.empty(), "QueueRunner", "there must be at least 1 producer");
}

void QueueRunner::start(Coordinator& coordinator) const {
  const auto run = [state = coordinator.state_, queue = queue_,
                    left = std::make_shared<std::atomic<std::size_t>>(producers_.size())](
                       Producer producer) {
    try {
      while (!state->stop.stop_requested()) {
        std::optional<Element> element = producer();
        if (!element) break;
        queue.enqueue(*std::move(element));
      }
    } catch (...) {
      if (!is_clean_end(std::current_exception())) state->request_stop(std::current_exception());
    }
    producer = nullptr;  // Its destructor is the user's code, so it runs while the thread counts.
    if (--*left == 0) queue.close();
    const Lock lock(state->mutex);
    --state->running;
    state->changed.notify_all();
  };

  Coordinator::State& state = *coordinator.state_;
  try {
    const Lock lock(state.mutex);
    if (state.stopping) return queue_.close(true);
    state.queues.push_back(queue_);
    for (const Producer& producer : producers_) {
      state.threads.emplace_back(run, producer);
      ++state.running;
    }
  } catch (...) {
    state.request_stop(std::current_exception());  // The queue would otherwise never close.
    throw;
  }
}

}  // namespace headrace

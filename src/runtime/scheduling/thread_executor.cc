#include <thread>
#include <vector>

#include "core/system/mutex.h"
#include "core/system/process.h"
#include "runtime/scheduling/executor.h"

namespace headrace::internal {
namespace {

class ThreadExecutor final : public Executor {
 public:
  explicit ThreadExecutor(Job& job) : job_(job) {
    const Lock lock(mutex_);
    add_thread();
  }

  void submit(int count) noexcept override {
    {
      const Lock lock(mutex_);
      if (closed_) return;
      queued_ += count;
      try {
        while (std::ssize(threads_) < running_ + queued_) add_thread();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
        // The threads that exist, of which there is at least one, do the work.
      }
    }
    for (int i = 0; i < count; ++i) submitted_.notify_one();
  }

  void close() noexcept override {
    std::vector<std::jthread> joining;
    const Lock lock(mutex_);
    closed_ = true;
    submitted_.notify_all();
    joining.swap(threads_);
  }

 private:
  void add_thread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    threads_.emplace_back([this] { serve(); });
  }

  void serve() {
    become_library_thread("hr-blocking");
    const Lock lock(mutex_);
    while (!closed_) {
      if (queued_ == 0) {
        mutex_.wait(submitted_);
        continue;
      }
      --queued_;
      ++running_;
      mutex_.unlock();
      const bool again = job_.run();
      mutex_.lock();
      --running_;
      if (again) ++queued_;
    }
  }

  Job& job_;
  Mutex mutex_;
  std::condition_variable submitted_;
  std::vector<std::jthread> threads_ ABSL_GUARDED_BY(mutex_);
  int queued_ ABSL_GUARDED_BY(mutex_) = 0;
  int running_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

std::unique_ptr<Executor> thread_executor(Job& job) {
  return std::make_unique<ThreadExecutor>(job);
}

}  // namespace headrace::internal

// Whom a thread's requests to storage are for. They are too deep in the calls to be told directly.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "core/system/clocks.h"

namespace headrace::internal {

// What remote storage has done for one iterator. Thread-safe.
struct Traffic {
  // For explain(). Empty if there has been none.
  std::string describe() const;

  std::atomic<std::int64_t> requests = 0;
  std::atomic<std::int64_t> retries = 0;
  std::atomic<std::int64_t> bytes = 0;
  std::atomic<std::int64_t> cached_bytes = 0;  // That came from the cache folder instead.
  std::atomic<Seconds> waiting = 0;            // For the start of each reply.
  std::atomic<Seconds> receiving = 0;
};

struct Errand {
  // This thread's innermost, or else one that never stops.
  static const Errand& current();

  // Throws if the errand has been stopped, or a signal has come.
  static void poll();

  // Sleeps, and polls meanwhile.
  static void pause(Seconds time);

  std::stop_token stop{};
  std::shared_ptr<Traffic> traffic{};  // May be null.
};

class ErrandScope {
 public:
  explicit ErrandScope(const Errand& errand);
  ErrandScope(const ErrandScope&) = delete;
  ErrandScope& operator=(const ErrandScope&) = delete;
  ~ErrandScope();

 private:
  const Errand* outer_;
};

// Locks `mutex`, whose holder may be waiting for storage on another errand, and polls meanwhile.
std::unique_lock<std::timed_mutex> take_turn(std::timed_mutex& mutex);

// Calls `visit` with each number below `count`, on up to `threads` threads that share this one's
// errand. It throws what the lowest number has thrown. Within another such call it is serial.
void visit_in_parallel(std::size_t count, int threads,
                       const std::function<void(std::size_t)>& visit);

}  // namespace headrace::internal

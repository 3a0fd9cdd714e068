// The bounded queue that FIFOQueue and from_queue share.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <list>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "core/memory/block_pool.h"
#include "core/system/mutex.h"
#include "headrace/queue.h"

namespace headrace::internal {

// What is behind a FIFOQueue. Thread-safe.
//
// A call that must wait joins a list, and whichever thread changes the queue serves those lists, so
// a waiter wakes once, with its work done. A wait ends early on a stop request or a signal.
class Queue {
 public:
  Queue(std::int64_t capacity, std::optional<Spec> spec);

  static const std::shared_ptr<Queue>& of(const FIFOQueue& queue);

  const std::optional<Spec>& spec() const { return spec_; }

  // Uses `elements` up.
  void put(std::span<Element> elements, const std::stop_token& stop);

  // `count` elements, or if the queue is closed first, what is left provided that is `least` or
  // more.
  std::vector<Element> take(std::int64_t count, std::int64_t least, const std::stop_token& stop);

  // The same, stacked. Throws if there are none.
  Element take_batch(std::int64_t count, std::int64_t least, const std::stop_token& stop);

  // These return false in place of waiting, and then change nothing.
  bool try_put(Element& element);
  bool try_take(Element& out);

  // Undoes take().
  void put_back(std::vector<Element> elements);

  std::int64_t size();
  void close(bool cancel_pending);

  // Closes it and cancels its enqueues. A take that then runs out of elements throws `error`.
  void fail_with(std::exception_ptr error);

  bool is_closed();
  bool was_cancelled();

 private:
  struct Waiter {
    std::condition_variable wakes{};
    bool served = false;
  };

  struct Putter : Waiter {
    std::span<Element> left;
  };

  struct Taker : Waiter {
    std::int64_t count;
    std::int64_t least;
    std::vector<Element> taken{};
  };

  void check(const Element& element) const;
  Mutex& checked_mutex() ABSL_LOCK_RETURNED(mutex_);

  // Adds `waiter` to `list`, and returns or throws once it has left it.
  template <typename W>
  void wait_in(std::list<W*>& list, W& waiter, const std::stop_token& stop)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void serve() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool serve_putter() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool serve_taker() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::int64_t capacity_;
  const std::optional<Spec> spec_;
  const std::shared_ptr<BlockPool> memory_ = BlockPool::host();
  const ProcessMark process_;

  Mutex mutex_;
  std::deque<Element> elements_ ABSL_GUARDED_BY(mutex_);
  std::list<Putter*> putters_ ABSL_GUARDED_BY(mutex_);
  std::list<Taker*> takers_ ABSL_GUARDED_BY(mutex_);
  std::exception_ptr error_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace headrace::internal

#include "runtime/queue/queue.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/tensors.h"
#include "runtime/caller.h"
#include "runtime/stack.h"

namespace headrace::internal {
namespace {

// The waiter may go as soon as the mutex is free, so it is woken while that is held.
void dismiss_first(auto& list) {
  list.front()->served = true;
  list.front()->wakes.notify_one();
  list.pop_front();
}

auto wake_on_stop(const std::stop_token& stop, Mutex& mutex, std::condition_variable& wakes) {
  return std::stop_callback(stop, [&] {
    const Lock lock(mutex);
    wakes.notify_one();
  });
}

}  // namespace

Queue::Queue(std::int64_t capacity, std::optional<Spec> spec)
    : capacity_(capacity == -1 ? kInt64Max : capacity), spec_(std::move(spec)) {
  require(capacity_ >= 1, "FIFOQueue", "the capacity must be at least 1, or -1 for no limit");
}

const std::shared_ptr<Queue>& Queue::of(const FIFOQueue& queue) {
  if (queue.queue_ == nullptr) fail(Code::kFailedPrecondition, "this FIFOQueue was moved from");
  return queue.queue_;
}

void Queue::check(const Element& element) const {
  check_on_host(element);
  if (spec_) check_signature(*spec_, element);
}

Mutex& Queue::checked_mutex() {
  if (process_.forked())
    fail(Code::kFailedPrecondition, "a queue does not survive fork(); feed it from threads");
  return mutex_;
}

template <typename W>
void Queue::wait_in(std::list<W*>& list, W& waiter, const std::stop_token& stop) {
  list.push_back(&waiter);
  try {
    serve();
    while (!waiter.served) {
      if (stop.stop_requested()) fail(Code::kCancelled, "the wait for the queue was stopped");
      if (!InterruptScope::active()) {
        mutex_.wait(waiter.wakes);
        continue;
      }
      mutex_.wait_for(waiter.wakes, kInterruptInterval / 2);
      if (waiter.served) break;
      const Unlock unlock(mutex_);
      InterruptScope::poll();
    }
  } catch (...) {
    list.remove(&waiter);
    if constexpr (std::is_same_v<W, Taker>)
      std::move(waiter.taken.rbegin(), waiter.taken.rend(), std::front_inserter(elements_));
    serve();
    throw;
  }
}

void Queue::serve() {
  while (serve_taker() || serve_putter()) {
  }
}

bool Queue::serve_putter() {
  if (putters_.empty()) return false;
  std::span<Element>& left = putters_.front()->left;
  if (!left.empty()) {
    // A dequeue of more than the capacity would otherwise wait for ever.
    if (std::ssize(elements_) >= std::max(capacity_, takers_.empty() ? 0 : takers_.front()->count))
      return false;
    elements_.push_back(std::move(left.front()));
    left = left.subspan(1);
  }
  if (left.empty()) dismiss_first(putters_);
  return true;
}

bool Queue::serve_taker() {
  if (takers_.empty()) return false;
  Taker& taker = *takers_.front();
  const std::int64_t count = std::min(taker.count, std::ssize(elements_));
  if (count < taker.count && !(closed_ && putters_.empty())) return false;
  if (count >= taker.least) {
    const auto end = elements_.begin() + count;
    taker.taken.assign(std::move_iterator(elements_.begin()), std::move_iterator(end));
    elements_.erase(elements_.begin(), end);
  }
  dismiss_first(takers_);
  return true;
}

void Queue::put(std::span<Element> elements, const std::stop_token& stop) {
  for (const Element& element : elements) check(element);
  Putter putter{{}, elements};
  const auto on_stop = wake_on_stop(stop, checked_mutex(), putter.wakes);
  const Lock lock(mutex_);
  if (!closed_) wait_in(putters_, putter, stop);
  if (!putter.served || !putter.left.empty()) fail(Code::kCancelled, "the queue is closed");
}

std::vector<Element> Queue::take(std::int64_t count, std::int64_t least,
                                 const std::stop_token& stop) {
  Taker taker{{}, count, least};
  const auto on_stop = wake_on_stop(stop, checked_mutex(), taker.wakes);
  const Lock lock(mutex_);
  wait_in(takers_, taker, stop);
  if (taker.taken.empty() && error_) std::rethrow_exception(error_);
  return std::move(taker.taken);
}

Element Queue::take_batch(std::int64_t count, std::int64_t least, const std::stop_token& stop) {
  if (count < 1) fail(Code::kInvalidArgument, "the count must be at least 1");
  std::vector<Element> elements = take(count, least, stop);
  if (elements.empty())
    fail(Code::kOutOfRange, "the queue is closed, with ", size(), " of the ", count,
         " elements asked for");
  try {
    std::vector<Item> rows(elements.size());
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].element = elements[i];
    Element batch;
    stack(rows, *memory_, batch);
    return batch;
  } catch (...) {
    put_back(std::move(elements));
    throw;
  }
}

bool Queue::try_put(Element& element) {
  check(element);
  const Lock lock(checked_mutex());
  if (closed_ || !putters_.empty() || std::ssize(elements_) >= capacity_) return false;
  elements_.push_back(std::move(element));
  serve();
  return true;
}

bool Queue::try_take(Element& out) {
  const Lock lock(checked_mutex());
  if (elements_.empty() || !takers_.empty()) return false;
  out = std::move(elements_.front());
  elements_.pop_front();
  serve();
  return true;
}

void Queue::put_back(std::vector<Element> elements) {
  const Lock lock(checked_mutex());
  std::move(elements.rbegin(), elements.rend(), std::front_inserter(elements_));
  serve();
}

std::int64_t Queue::size() {
  const Lock lock(checked_mutex());
  return std::ssize(elements_);
}

void Queue::close(bool cancel_pending) {
  const Lock lock(checked_mutex());
  closed_ = true;
  cancelled_ |= cancel_pending;
  while (cancel_pending && !putters_.empty()) dismiss_first(putters_);
  serve();
}

void Queue::fail_with(std::exception_ptr error) {
  {
    const Lock lock(checked_mutex());
    if (!closed_) error_ = std::move(error);
  }
  close(/*cancel_pending=*/true);
}

bool Queue::is_closed() {
  const Lock lock(checked_mutex());
  return closed_;
}

bool Queue::was_cancelled() {
  const Lock lock(checked_mutex());
  return cancelled_;
}

}  // namespace headrace::internal

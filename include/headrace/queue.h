// TensorFlow 1's queues, for programs whose own threads make the elements.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "headrace/element.h"

namespace headrace::internal {
class Queue;
}

#pragma GCC visibility push(default)
namespace headrace {

// A bounded queue of elements on the host. Copies are the same queue, and any thread may use it.
// Calls that wait are served in order, and throw Code::kCancelled if `stop` is requested first.
class FIFOQueue {
 public:
  // A capacity of -1 is no limit. If there is a `spec`, every element must match it.
  explicit FIFOQueue(std::int64_t capacity, std::optional<Spec> spec = {});

  // Both wait for room, and throw Code::kCancelled if the queue is closed. The second adds the rows
  // of `batch`, with no other element between them.
  void enqueue(Element element, const std::stop_token& stop = {}) const;
  void enqueue_many(const Element& batch, const std::stop_token& stop = {}) const;

  // Waits for an element. Throws Code::kOutOfRange once the queue is closed and empty.
  Element dequeue(const std::stop_token& stop = {}) const;

  // Both wait for `count` elements, which may exceed the capacity, and stack them. If the queue is
  // closed with fewer, the first throws Code::kOutOfRange and the second returns what there is. A
  // call that throws leaves the elements in the queue.
  Element dequeue_many(std::int64_t count, const std::stop_token& stop = {}) const;
  Element dequeue_up_to(std::int64_t count, const std::stop_token& stop = {}) const;

  std::int64_t size() const;

  // Refuses further enqueues. Those that are already waiting go on unless they are cancelled.
  void close(bool cancel_pending_enqueues = false) const;
  bool is_closed() const;

 private:
  friend class internal::Queue;

  std::shared_ptr<internal::Queue> queue_;
};

// Stops a group of threads together, and reports why. Thread-safe.
class Coordinator {
 public:
  Coordinator();
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;

  // Requests a stop and joins, ignoring any error.
  ~Coordinator();

  // Only the first request's error is kept, and Code::kOutOfRange does not count as one.
  void request_stop(std::exception_ptr error = nullptr);

  bool should_stop() const;
  std::stop_token stop_token() const;

  // Returns whether a stop was requested within `limit`.
  bool wait_for_stop(std::chrono::milliseconds limit) const;

  // Waits for the threads of its queue runners, and rethrows the error that stopped them. If one
  // outlives a stop request by `grace`, it is left running, and this throws.
  void join(std::chrono::milliseconds grace = std::chrono::seconds(120));

 private:
  friend class QueueRunner;
  struct State;

  std::shared_ptr<State> state_;
};

// Fills a queue from a thread for each producer.
class QueueRunner {
 public:
  // Gives one element per call. It ends by returning nothing, or by throwing Code::kOutOfRange.
  using Producer = std::function<std::optional<Element>()>;

  QueueRunner(FIFOQueue queue, std::vector<Producer> producers);

  // Starts the threads, each with a copy of its producer. The last to end closes the queue. Any
  // other exception stops the coordinator, and a stop closes the queue and cancels its enqueues.
  // Once the queue is empty, its consumers get that exception in place of the end.
  void start(Coordinator& coordinator) const;

 private:
  FIFOQueue queue_;
  std::vector<Producer> producers_;
};

}  // namespace headrace
#pragma GCC visibility pop

#include "core/errors.h"
#include "runtime/queue/queue.h"
#include "runtime/stack.h"

namespace headrace {

using namespace internal;

FIFOQueue::FIFOQueue(std::int64_t capacity, std::optional<Spec> spec)
    : queue_(std::make_shared<Queue>(capacity, std::move(spec))) {}

void FIFOQueue::enqueue(Element element, const std::stop_token& stop) const {
  in_stage("enqueue", [&] { Queue::of(*this)->put({&element, 1}, stop); });
}

void FIFOQueue::enqueue_many(const Element& batch, const std::stop_token& stop) const {
  in_stage("enqueue_many", [&] {
    std::vector<Element> rows = rows_of(batch);
    Queue::of(*this)->put(rows, stop);
  });
}

Element FIFOQueue::dequeue(const std::stop_token& stop) const {
  return in_stage("dequeue", [&] {
    std::vector<Element> taken = Queue::of(*this)->take(1, 1, stop);
    if (taken.empty()) fail(Code::kOutOfRange, "the queue is closed and empty");
    return std::move(taken.front());
  });
}

Element FIFOQueue::dequeue_many(std::int64_t count, const std::stop_token& stop) const {
  return in_stage("dequeue_many", [&] { return Queue::of(*this)->take_batch(count, count, stop); });
}

Element FIFOQueue::dequeue_up_to(std::int64_t count, const std::stop_token& stop) const {
  return in_stage("dequeue_up_to", [&] { return Queue::of(*this)->take_batch(count, 1, stop); });
}

std::int64_t FIFOQueue::size() const { return Queue::of(*this)->size(); }

void FIFOQueue::close(bool cancel_pending_enqueues) const {
  Queue::of(*this)->close(cancel_pending_enqueues);
}

bool FIFOQueue::is_closed() const { return Queue::of(*this)->is_closed(); }

}  // namespace headrace

#include <future>
#include <thread>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using namespace std::chrono_literals;

Element number(std::int64_t value) { return Tensor::scalar(value); }
Ints values_of(const Element& batch) { return vector_of<std::int64_t>(batch.tensor()); }

// Once a queue of 1 has an element, the rest of these three are waiting to go in.
std::future<std::string> overfill(const FIFOQueue& queue, const std::stop_token& stop = {}) {
  auto outcome = std::async(std::launch::async, [=] {
    return error_of([&] { queue.enqueue_many(Ints{1, 2, 3}, stop); });
  });
  EXPECT_TRUE(eventually([&] { return queue.size() > 0; }));
  return outcome;
}

QueueRunner::Producer counting(std::int64_t from, std::int64_t to) {
  return [=]() mutable { return from < to ? std::optional(number(from++)) : std::nullopt; };
}

TEST(Queue, DrainsAfterClosingAndThenIsOutOfRange) {
  const FIFOQueue queue(9, TensorSpec{{}, DType::kInt64});
  queue.enqueue(number(1));
  queue.enqueue_many(Ints{2, 3, 4, 5});
  EXPECT_ERROR(queue.enqueue(Tensor()),
               "enqueue: the value is float32[], but the signature says int64[]");
  queue.close();
  EXPECT_ERROR(queue.enqueue(number(6)), "the queue is closed");
  EXPECT_EQ(value_of(queue.dequeue()), 1);
  EXPECT_EQ(values_of(queue.dequeue_many(2)), (Ints{2, 3}));
  EXPECT_ERROR(queue.dequeue_many(3), "closed, with 2 of the 3 elements");
  EXPECT_EQ(values_of(queue.dequeue_up_to(3)), (Ints{4, 5}));
  EXPECT_ERROR(queue.dequeue_up_to(3), "closed, with 0");
  EXPECT_ERROR(queue.dequeue(), "closed and empty");
}

TEST(Queue, LetsWaitingEnqueuesOutliveAClose) {
  const FIFOQueue queue(1);
  auto outcome = overfill(queue);
  queue.close();
  EXPECT_EQ(values_of(queue.dequeue_many(3)), (Ints{1, 2, 3}));
  EXPECT_EQ(outcome.get(), "no error");
}

TEST(Queue, CancelsWaitingEnqueuesIfAsked) {
  const FIFOQueue queue(1);
  auto outcome = overfill(queue);
  queue.close(true);
  EXPECT_EQ(outcome.get(), "enqueue_many: the queue is closed");
  EXPECT_EQ(values_of(queue.dequeue_up_to(3)), Ints{1});
}

TEST(Queue, LosesNothingToAStopOrAFailedBatch) {
  const FIFOQueue queue(1);
  std::stop_source source;
  auto outcome = overfill(queue, source.get_token());
  source.request_stop();
  EXPECT_THAT(outcome.get(), ::testing::HasSubstr("stopped"));
  EXPECT_ERROR(queue.dequeue_many(2, source.get_token()), "stopped");
  const std::jthread producer([&] { queue.enqueue(Ints{2}); });
  EXPECT_ERROR(queue.dequeue_many(2), "use padded_batch");
  EXPECT_EQ(contents(queue.dequeue()), "int64[] 1");
  EXPECT_EQ(contents(queue.dequeue()), "int64[1] 2");
}

TEST(QueueRunner, ClosesTheQueueAfterItsLastProducer) {
  const FIFOQueue queue(4);
  std::vector<QueueRunner::Producer> producers = {
      []() -> std::optional<Element> { throw Error(Code::kOutOfRange, "done"); }};
  for (std::int64_t i = 0; i < 10; ++i) producers.push_back(counting(100 * i, 100 * i + 100));
  Coordinator coordinator;
  QueueRunner(queue, producers).start(coordinator);
  Ints all = ints(Dataset::from_queue(queue).batch(32).prefetch());
  coordinator.join();
  std::ranges::sort(all);
  EXPECT_EQ(all, ints(Dataset::range(1000)));
  EXPECT_FALSE(coordinator.should_stop());
}

TEST(QueueRunner, HandsAnErrorToTheConsumerAndTheCoordinator) {
  const FIFOQueue queue(1);
  Coordinator coordinator;
  QueueRunner(queue, {counting(0, INT64_MAX),
                      []() -> std::optional<Element> { throw std::domain_error("mine"); }})
      .start(coordinator);
  EXPECT_THROW(ints(Dataset::from_queue(queue)), std::domain_error);
  EXPECT_TRUE(coordinator.wait_for_stop(1h));
  coordinator.request_stop(std::make_exception_ptr(std::range_error("too late")));
  EXPECT_THROW(coordinator.join(), std::domain_error);
}

TEST(Coordinator, StopsBlockedProducersAndReportsStuckOnes) {
  const auto stage = std::make_shared<std::atomic<std::int64_t>>();
  const auto stuck = [stage]() -> std::optional<Element> {
    ++*stage;
    stage->notify_all();
    await(*stage, 2);
    return std::nullopt;
  };
  Coordinator coordinator;
  QueueRunner(FIFOQueue(1), {stuck}).start(coordinator);
  await(*stage, 1);
  coordinator.request_stop();
  EXPECT_ERROR(coordinator.join(1ms), "1 of the producers did not return");
  ++*stage;
  stage->notify_all();

  const FIFOQueue full(1);
  {
    Coordinator scoped;
    QueueRunner(full, {counting(0, 9)}).start(scoped);
  }
  EXPECT_TRUE(full.is_closed());
}

TEST(FromQueue, ClosesWhileItWaitsAndCannotBeSaved) {
  const FIFOQueue queue(1);
  queue.enqueue(number(1));
  Iterator iterator = Dataset::from_queue(queue).prefetch().iterator();
  next_of(iterator);
  EXPECT_ERROR(iterator.save(), "what went through a queue cannot be read again");
  iterator.close();
  queue.enqueue(number(2));
  EXPECT_EQ(queue.size(), 1);
}

}  // namespace
}  // namespace headrace::testing

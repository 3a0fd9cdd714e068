#include "tools/starve/feeders.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/str_join.h"
#include "core/arithmetic.h"
#include "core/errors.h"
#include "headrace/queue.h"

namespace headrace::starve {
namespace {

constexpr std::int64_t kQueueCapacity = 20;

class FeedDict final : public Feeder {
 public:
  explicit FeedDict(const Case& work) : make_(work.make) {}
  Tensor next() override { return make_(index_++); }

 private:
  std::function<Tensor(std::int64_t)> make_;
  std::int64_t index_ = 0;
};

class QueueFeeder final : public Feeder {
 public:
  QueueFeeder(const Case& work, int threads) {
    const QueueRunner::Producer producer = [this, make = work.make] { return make(index_++); };
    QueueRunner(queue_, std::vector(threads, producer)).start(coordinator_);
  }

  Tensor next() override { return queue_.dequeue().tensor(); }

 private:
  std::atomic<std::int64_t> index_ = 0;
  FIFOQueue queue_{kQueueCapacity};
  Coordinator coordinator_;
};

// One batch over and over, which leaves only the cost of the consumer's copy.
class ReadyBatch final : public Feeder {
 public:
  explicit ReadyBatch(Tensor batch) : batch_(std::move(batch)) {}
  Tensor next() override { return batch_; }

 private:
  Tensor batch_;
};

class PipelineFeeder final : public Feeder {
 public:
  explicit PipelineFeeder(const Dataset& dataset) : iterator_(dataset.iterator()) {}

  Tensor next() override {
    if (!iterator_.next(batch_)) internal::fail(Code::kOutOfRange, "the pipeline has ended");
    return batch_.tensor();
  }

  std::string explain() const override { return iterator_.explain(); }

 private:
  Iterator iterator_;
  Element batch_;
};

}  // namespace

std::vector<std::string> feeder_names(Device device) {
  if (device.is_cpu()) return {"feed-dict", "queue-1", "queue-10", "headrace"};
  return {"feed-dict", "queue-1", "queue-10", "pageable", "pinned", "headrace"};
}

void check_feeder(const std::string& name, Device device) {
  const std::vector<std::string> names = feeder_names(device);
  if (std::ranges::count(names, name) > 0) return;
  internal::fail(Code::kInvalidArgument, "there is no feeder \"", name, "\" on ", device.name(),
                 "; the feeders are ", absl::StrJoin(names, ", "));
}

std::unique_ptr<Feeder> make_feeder(const std::string& name, const Case& work, Consumer& consumer) {
  check_feeder(name, consumer.device());
  if (name == "feed-dict") return std::make_unique<FeedDict>(work);
  if (name == "queue-1") return std::make_unique<QueueFeeder>(work, 1);
  if (name == "queue-10") return std::make_unique<QueueFeeder>(work, 10);
  if (name == "pageable") return std::make_unique<ReadyBatch>(work.make(0));
  if (name == "pinned") return std::make_unique<ReadyBatch>(consumer.pinned(work.make(0)));
  return make_feeder(
      Dataset::from_indexable(internal::kInt64Max / 2, work.make,
                              {.num_parallel_calls = kAutotune, .blocking = work.waits})
          .to_device(consumer.device(), {.stream = consumer.stream()}));
}

std::unique_ptr<Feeder> make_feeder(const Dataset& dataset) {
  return std::make_unique<PipelineFeeder>(dataset);
}

}  // namespace headrace::starve

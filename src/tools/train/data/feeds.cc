#include "tools/train/data/feeds.h"

#include "headrace/headrace.h"
#include "runtime/caller.h"

namespace headrace::train {
namespace {

// `address(name, tensor)` says where the backend will find a field.
Batch as_batch(const Element& element, const auto& address) {
  Batch batch;
  for (const Structure::Child& field : element.structure().children()) {
    const Tensor& tensor = element.tensors()[field.offset];
    batch.fields[field.name] = address(field.name, tensor);
    batch.size = static_cast<int>(tensor.shape()[0]);
    if (field.name == "text") batch.tokens = static_cast<int>(tensor.shape()[1]);
  }
  return batch;
}

// Its iterator gives a tuple with a batch on each replica's device.
class PipelineFeed final : public Feed {
 public:
  PipelineFeed(Iterator iterator, std::vector<Backend*> backends)
      : iterator_(std::move(iterator)), backends_(std::move(backends)) {}

  std::span<const Batch> next() override {
    batches_.clear();
    if (!iterator_.next(element_)) return {};
    for (std::size_t i = 0; i < backends_.size(); ++i) {
      batches_.push_back(
          as_batch(element_[i], [&](const std::string& /*name*/, const Tensor& tensor) {
            tensor.use_on(backends_[i]->stream());
            return tensor.data<float>();
          }));
    }
    return batches_;
  }

  std::string save() const override { return iterator_.save(); }

  const Element& element() const { return element_; }

 private:
  Iterator iterator_;
  std::vector<Backend*> backends_;
  Element element_;
  std::vector<Batch> batches_;
};

// Keeps a pipeline's first few steps, stops it, and goes round them.
class SyntheticFeed final : public Feed {
 public:
  SyntheticFeed(PipelineFeed pipeline, int steps, std::size_t given) : given_(given) {
    for (int step = 0; step < steps; ++step) {
      const std::span<const Batch> batches = pipeline.next();
      steps_.push_back({pipeline.element(), {batches.begin(), batches.end()}});
    }
  }

  std::span<const Batch> next() override { return steps_[given_++ % steps_.size()].batches; }
  std::string save() const override { return std::to_string(given_); }

 private:
  struct Step {
    Element memory;
    std::vector<Batch> batches;
  };

  std::vector<Step> steps_;
  std::size_t given_;
};

// Its iterator gives a tuple of batches on the host, and has no threads.
class FeedDict final : public Feed {
 public:
  FeedDict(Iterator iterator, std::vector<Backend*> backends)
      : iterator_(std::move(iterator)), backends_(std::move(backends)), arrays_(backends_.size()) {}

  std::span<const Batch> next() override {
    batches_.clear();
    if (!iterator_.next(element_)) return {};
    for (std::size_t i = 0; i < backends_.size(); ++i) {
      batches_.push_back(as_batch(element_[i], [&](const std::string& name, const Tensor& tensor) {
        auto& [array, bytes] = arrays_[i][name];
        if (tensor.nbytes() > bytes) array = backends_[i]->allocate(bytes = tensor.nbytes());
        backends_[i]->write(tensor.values<float>(), floats(array));
        return floats(array);
      }));
    }
    return batches_;
  }

  std::string save() const override { return iterator_.save(); }

 private:
  Iterator iterator_;
  std::vector<Backend*> backends_;
  std::vector<std::map<std::string, std::pair<Array, std::size_t>>> arrays_;
  Element element_;
  std::vector<Batch> batches_;
};

Dataset batched(const Dataset& examples, const Data& data, std::int64_t size) {
  return data.batch(
      data.task.classes > 0 ? examples.map(ops::cast(DType::kFloat32).on("label")) : examples,
      size);
}

// `batches(count, index)` gives one replica's batches on the host.
Dataset distribute(const Data& data, const FeedSettings& settings, bool on_host,
                   const auto& batches) {
  std::vector<Device> devices;
  for (const Backend* backend : settings.backends)
    devices.push_back(on_host ? Device::cpu() : backend->device());
  ToDeviceOptions staging;
  if (settings.memory_limit != kNoMemoryLimit) staging.memory_limit = settings.memory_limit;
  const auto replica = [&](const InputContext& context) {
    const auto index = static_cast<int>(context.input_pipeline_id);
    const Dataset staged = batches(static_cast<int>(context.num_input_pipelines), index)
                               .to_device(devices[index], staging);
    return data.normalize ? staged.map(data.normalize->on("image")) : staged;
  };
  Options options{.seed = settings.seed};
  if (!settings.trace.empty()) options.trace = settings.trace;
  return distribute_datasets_from_function(replica, devices).with_options(options);
}

}  // namespace

const char* name_of(FeedKind kind) {
  return kind == FeedKind::kSynthetic  ? "synthetic"
         : kind == FeedKind::kFeedDict ? "feed-dict"
                                       : "headrace";
}

std::unique_ptr<Feed> training_feed(FeedKind kind, const Data& data, const FeedSettings& settings,
                                    const std::optional<std::string>& position) {
  // Repeating before batching keeps the pipeline running across epochs, and every batch full.
  const std::int64_t size = settings.batch_size;
  const Dataset steps =
      distribute(data, settings, kind == FeedKind::kFeedDict, [&](int count, int index) {
        if (data.part) return batched(data.part(count, index).repeat(), data, size);
        return batched(data.train.repeat(), data, size * count).for_replica(index, count);
      });
  if (kind == FeedKind::kSynthetic) {
    // Texts differ in length, and so in cost.
    return std::make_unique<SyntheticFeed>(PipelineFeed(steps.iterator(0), settings.backends),
                                           data.task.tokens > 0 ? 32 : 1,
                                           position ? std::stoull(*position) : 0);
  }
  const auto start = [&] { return position ? steps.iterator(*position) : steps.iterator(0); };
  if (kind == FeedKind::kHeadrace)
    return std::make_unique<PipelineFeed>(start(), settings.backends);
  const internal::InlineScope no_threads;
  return std::make_unique<FeedDict>(start(), settings.backends);
}

std::unique_ptr<Feed> test_feed(const Data& data, FeedSettings settings) {
  settings.backends.resize(1);
  settings.trace.clear();
  const Dataset steps = distribute(data, settings, false, [&](int /*count*/, int /*index*/) {
    return batched(data.test.value(), data, settings.batch_size);
  });
  return std::make_unique<PipelineFeed>(steps.iterator(0), settings.backends);
}

}  // namespace headrace::train

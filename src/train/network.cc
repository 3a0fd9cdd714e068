#include "train/network.h"

#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/errors.h"

namespace headrace::train {
namespace {

// Adds room for `count` values, starting on a 256-byte boundary as cuDNN prefers.
std::span<float> extend(std::vector<float>& values, std::size_t count) {
  const std::size_t start = values.size();
  values.resize(start + internal::round_up<std::size_t>(count, 64));
  return std::span(values).subspan(start, count);
}

Array upload(Backend& backend, std::span<const float> values) {
  Array array = backend.allocate(values.size());
  backend.write(values, array.get());
  return array;
}

}  // namespace

Score& Score::operator+=(const Score& other) {
  loss += other.loss;
  correct += other.correct;
  examples += other.examples;
  return *this;
}

Network::Network(Backend& backend, Model model, Dims example, std::uint64_t seed)
    : backend_(backend), model_(std::move(model)), example_(example) {
  Rng rng(seed);
  std::vector<float> weights;
  std::vector<float> statistics;
  Dims dims = example;
  for (const Layer& layer : model_) {
    const LayerSizes sizes = sizes_of(layer, dims);
    offsets_.push_back({weights.size(), statistics.size()});
    initialize(layer, dims, rng, extend(weights, sizes.weights),
               extend(statistics, sizes.statistics));
    parameter_count_ += sizes.weights;
    dims = sizes.output;
  }
  classes_ = dims.features();
  weight_count_ = weights.size();
  weights_ = upload(backend, weights);
  statistics_ = upload(backend, statistics);
  for (Array* array : {&gradients_, &first_moments_, &second_moments_}) {
    *array = backend.allocate(weight_count_);
  }
}

Score Network::train(const Batch& batch, Optimizer optimizer, float learning_rate) {
  const Plan& plan = plan_for(batch);
  forward(plan, batch, Mode::kTraining);
  for (std::size_t layer = model_.size(); layer-- > 0;) {
    plan.kernels[layer]->backward(buffers(plan, layer, batch));
  }
  const auto step = static_cast<float>(++steps_);
  backend_.run(Update{.optimizer = optimizer,
                      .learning_rate = learning_rate,
                      .first_correction = 1 - std::pow(Update::kFirstDecay, step),
                      .second_correction = 1 - std::pow(Update::kSecondDecay, step),
                      .count = weight_count_,
                      .weights = weights_.get(),
                      .gradients = gradients_.get(),
                      .first_moments = first_moments_.get(),
                      .second_moments = second_moments_.get()});
  return read_score(plan, batch);
}

Score Network::evaluate(const Batch& batch) {
  const Plan& plan = plan_for(batch);
  forward(plan, batch, Mode::kInference);
  return read_score(plan, batch);
}

Network::Plan& Network::plan_for(const Batch& batch) {
  const std::pair key(batch.size, batch.width);
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second;
  Plan plan;
  Dims dims{batch.size, example_.height, batch.width, example_.channels};
  for (const Layer& layer : model_) {
    const Dims output = sizes_of(layer, dims).output;
    if (output.count() > std::numeric_limits<int>::max()) {
      internal::fail(Code::kResourceExhausted,
                     "a layer's output has over 2^31 values; lower --batch_size");
    }
    plan.kernels.push_back(backend_.compile(layer, dims));
    plan.outputs.push_back(backend_.allocate(output.count()));
    plan.output_gradients.push_back(backend_.allocate(output.count()));
    dims = output;
  }
  plan.scores = backend_.allocate(std::size_t{2} * batch.size);
  return plans_[key] = std::move(plan);
}

Buffers Network::buffers(const Plan& plan, std::size_t layer, const Batch& batch) const {
  return {.x = layer == 0 ? batch.inputs : plan.outputs[layer - 1].get(),
          .y = plan.outputs[layer].get(),
          .dx = layer == 0 ? nullptr : plan.output_gradients[layer - 1].get(),
          .dy = plan.output_gradients[layer].get(),
          .weights = weights_.get() + offsets_[layer].weights,
          .gradients = gradients_.get() + offsets_[layer].weights,
          .statistics = statistics_.get() + offsets_[layer].statistics};
}

void Network::forward(const Plan& plan, const Batch& batch, Mode mode) {
  for (std::size_t layer = 0; layer < model_.size(); ++layer) {
    plan.kernels[layer]->forward(buffers(plan, layer, batch), mode);
  }
  backend_.run(CrossEntropy{plan.outputs.back().get(), batch.labels, batch.size, classes_,
                            plan.output_gradients.back().get(), plan.scores.get()});
}

Score Network::read_score(const Plan& plan, const Batch& batch) {
  const std::vector<float> rows = backend_.read(plan.scores.get(), std::size_t{2} * batch.size);
  Score score;
  for (std::size_t i = 0; i < rows.size(); i += 2) score += {rows[i], rows[i + 1], 1};
  return score;
}

}  // namespace headrace::train

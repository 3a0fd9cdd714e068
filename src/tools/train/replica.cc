#include "tools/train/replica.h"

#include <cmath>
#include <limits>

#include "core/errors.h"

namespace headrace::train {

Score& Score::operator+=(const Score& other) {
  loss += other.loss;
  correct += other.correct;
  examples += other.examples;
  overflowed |= other.overflowed;
  return *this;
}

Replica::Replica(Backend& backend, const Model& model, const Descent& descent, bool record)
    : backend_(backend),
      descent_(descent),
      record_(record),
      state_(backend.allocate_floats(kValues)) {
  for (const Model::Group& sizes : model.groups()) {
    if (sizes.weights > std::numeric_limits<int>::max())
      internal::fail(Code::kResourceExhausted, "the model has over 2^31 weights");
    const auto floats_if = [&](bool wanted) {
      return backend.allocate_floats(wanted ? sizes.weights : 0);
    };
    groups_.push_back(
        {.sizes = sizes,
         .weights = floats_if(true),
         .half_weights = backend.allocate(backend.format().half ? 2 * sizes.weights : 0),
         .gradients = floats_if(true),
         .first_moments = floats_if(descent.optimizer != Optimizer::kSgd),
         .second_moments = floats_if(descent.optimizer == Optimizer::kAdam),
         .statistics = backend.allocate_floats(sizes.statistics)});
  }
  set_loss_scale(1);
}

const Plan& Replica::prepare(const Graph& graph, const Batch& batch, Mode mode) {
  const Plan::Setting setting{backend_, groups_, floats(state_) + kLossScale,
                              floats(state_) + kLoss, record_};
  return plans_.try_emplace({&graph, mode, batch.size, batch.tokens}, setting, graph, batch, mode)
      .first->second;
}

void Replica::update(int group, std::int64_t number, float learning_rate, float gradient_scale) {
  const Variables& variables = groups_[group];
  const auto count = static_cast<int>(variables.sizes.weights);
  float* overflow = floats(state_) + kOverflow;
  if (backend_.format().half)
    backend_.run(FindOverflow{count, floats(variables.gradients), overflow});
  const auto correction = [&](float decay) {
    return 1 - std::pow(decay, static_cast<float>(number));
  };
  backend_.run(Update{.count = count,
                      .optimizer = descent_.optimizer,
                      .learning_rate = learning_rate,
                      .first_decay = descent_.first_decay,
                      .first_correction = correction(descent_.first_decay),
                      .second_correction = correction(Update::kSecondDecay),
                      .gradient_scale = gradient_scale,
                      .skip = overflow,
                      .weights = floats(variables.weights),
                      .gradients = floats(variables.gradients),
                      .first_moments = floats(variables.first_moments),
                      .second_moments = floats(variables.second_moments)});
}

void Replica::refresh(int group) {
  const Variables& variables = groups_[group];
  if (!backend_.format().half) return;
  backend_.run(Narrow{static_cast<int>(variables.sizes.weights),
                      floats(variables.weights),
                      variables.half_weights.get(),
                      {}});
}

void Replica::set_loss_scale(float scale) {
  backend_.run(Fill{1, floats(state_) + kLossScale, scale});
}

Score Replica::take_score(int examples) {
  const std::vector<float> state = backend_.read(floats(state_), kValues);
  backend_.run(Fill{kLossScale, floats(state_), 0});
  return {state[kLoss], state[kCorrect], examples, state[kOverflow] != 0};
}

void Replica::forget_plans() {
  backend_.finish();
  plans_.clear();
}

}  // namespace headrace::train

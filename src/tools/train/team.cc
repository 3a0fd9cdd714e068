#include "tools/train/team.h"

#include <algorithm>
#include <future>
#include <ranges>

#include "core/errors.h"

namespace headrace::train {
namespace {

// Small gradients vanish in float16, so the loss is multiplied by as much as does not overflow.
constexpr float kFirstLossScale = 4096;
constexpr float kMostLossScale = 1 << 24;
constexpr std::int64_t kStepsBeforeDoubling = 1000;

}  // namespace

Team::Team(const std::vector<Backend*>& backends, const Model& model, TeamOptions options)
    : model_(model), options_(std::move(options)) {
  for (Backend* backend : backends)
    replicas_.emplace_back(*backend, model, options_.descent, options_.record);
  if (replicas_.size() > 1 && options_.variable_update != VariableUpdate::kIndependent &&
      !options_.all_reduce) {
    incoming_ = backends.front()->allocate_floats(
        std::ranges::max(model.groups(), {}, &Model::Group::weights).weights);
    for (Backend* other : backends) {
      if (other == backends.front()) continue;
      other->connect(backends.front()->device());
      backends.front()->connect(other->device());
    }
  }
  initialize();
  resume({.loss_scale = backends.front()->format().half ? kFirstLossScale : 1});
}

void Team::initialize() {
  for (int group = 0; const Model::Group& sizes : model_.groups()) {
    std::vector<float> weights(sizes.weights);
    std::vector<float> statistics(sizes.statistics);
    Rng rng(options_.seed, group);
    const auto trains = [&](const Graph& graph) { return graph.learner == group; };
    for (const Graph::Node& node : std::ranges::find_if(model_.objectives, trains)->nodes) {
      if (node.group != group) continue;
      const LayerSizes own = sizes_of(node.layer, node.input);
      train::initialize(node.layer, node.input, rng,
                        std::span(weights).subspan(node.weights, own.weights),
                        std::span(statistics).subspan(node.statistics, own.statistics));
    }
    for (Replica& replica : replicas_) {
      replica.backend().write(weights, floats(replica.groups()[group].weights));
      replica.backend().write(statistics, floats(replica.groups()[group].statistics));
    }
    ++group;
  }
}

Score Team::step(std::span<const Batch> batches, float learning_rate) {
  const auto& objectives = model_.objectives;
  for (auto graph = objectives.begin(); graph != objectives.end(); ++graph) {
    run_everywhere(*graph, batches);
    const auto updates_before = [&](auto end) {
      return std::ranges::count(objectives.begin(), end, graph->learner, &Graph::learner);
    };
    update(graph->learner,
           counters_.steps * updates_before(objectives.end()) + updates_before(graph) + 1,
           learning_rate);
  }
  Score score;
  for (std::size_t i = 0; i < replicas_.size(); ++i)
    score += replicas_[i].take_score(batches[i].size);
  ++counters_.steps;
  if (replicas_.front().backend().format().half) adjust_loss_scale(score.overflowed);
  return score;
}

// One thread could not launch kernels as fast as several GPUs run them. With CUDA graphs it can.
void Team::run_everywhere(const Graph& graph, std::span<const Batch> batches) {
  const bool threaded =
      &replicas_.front().backend() != &replicas_.back().backend() && !options_.record;
  std::vector<std::future<void>> runs;
  for (std::size_t i = 0; i < replicas_.size(); ++i) {
    runs.push_back(std::async(threaded ? std::launch::async : std::launch::deferred,
                              [&, i] { replicas_[i].run(graph, batches[i], Mode::kTraining); }));
  }
  for (auto& run : runs) run.get();
}

void Team::update(int group, std::int64_t number, float learning_rate) {
  const VariableUpdate kind = options_.variable_update;
  const std::size_t count = replicas_.front().groups()[group].sizes.weights;
  if (kind == VariableUpdate::kReplicated && options_.all_reduce) {
    std::vector<float*> gradients;
    for (const Replica& replica : replicas_)
      gradients.push_back(floats(replica.groups()[group].gradients));
    options_.all_reduce(gradients, count);
  } else if (kind != VariableUpdate::kIndependent) {
    sum_on_first(group);
    if (kind == VariableUpdate::kReplicated) send_from_first(group, &Variables::gradients, count);
  }

  const auto summed =
      static_cast<float>(kind == VariableUpdate::kIndependent ? 1 : replicas_.size());
  const bool served = kind == VariableUpdate::kParameterServer;
  for (Replica& replica : replicas_ | std::views::take(served ? 1 : replicas_.size()))
    replica.update(group, number, learning_rate, 1 / (summed * counters_.loss_scale));
  if (served) send_from_first(group, &Variables::weights, count);
  for (Replica& replica : replicas_) replica.refresh(group);
}

// In these two, the host orders one device's work after another's by waiting for it.

void Team::sum_on_first(int group) {
  Backend& first = replicas_.front().backend();
  const Variables& total = replicas_.front().groups()[group];
  const auto count = static_cast<int>(total.sizes.weights);
  for (const Replica& other : replicas_ | std::views::drop(1)) {
    other.backend().finish();
    first.copy(other.groups()[group].gradients.get(), incoming_.get(), count * sizeof(float));
    first.run(SumRows{count, 1, floats(incoming_), floats(total.gradients), true});
  }
}

void Team::send_from_first(int group, Array Variables::* array, std::size_t count) {
  if (replicas_.size() == 1) return;
  const Replica& first = replicas_.front();
  first.backend().finish();
  for (const Replica& other : replicas_ | std::views::drop(1)) {
    other.backend().copy((first.groups()[group].*array).get(), (other.groups()[group].*array).get(),
                         count * sizeof(float));
  }
  for (const Replica& other : replicas_ | std::views::drop(1)) other.backend().finish();
}

void Team::adjust_loss_scale(bool overflowed) {
  if (overflowed && counters_.loss_scale == 1) {
    internal::fail(Code::kInvalidArgument, "at step ", counters_.steps,
                   ", the gradients overflow float16 even unscaled; lower --learning_rate, or "
                   "leave out --use_fp16");
  }
  if (!overflowed && ++counters_.steps_at_this_scale < kStepsBeforeDoubling) return;
  counters_.loss_scale =
      std::clamp(counters_.loss_scale * (overflowed ? 0.5F : 2), 1.0F, kMostLossScale);
  counters_.steps_at_this_scale = 0;
  for (Replica& replica : replicas_) replica.set_loss_scale(counters_.loss_scale);
}

// Replicas that share their gradients differ only in batch norm's statistics.
std::vector<Team::Stored> Team::stored() const {
  const Optimizer optimizer = options_.descent.optimizer;
  std::vector<Stored> arrays;
  for (const Replica& replica : replicas_) {
    const bool own =
        &replica == &replicas_.front() || options_.variable_update == VariableUpdate::kIndependent;
    for (const Variables& group : replica.groups()) {
      const auto add = [&](const Array& array, std::size_t count) {
        arrays.push_back({&replica.backend(), floats(array), count});
      };
      if (own) add(group.weights, group.sizes.weights);
      if (own && optimizer != Optimizer::kSgd) add(group.first_moments, group.sizes.weights);
      if (own && optimizer == Optimizer::kAdam) add(group.second_moments, group.sizes.weights);
      add(group.statistics, group.sizes.statistics);
    }
  }
  return arrays;
}

void Team::resume(const Counters& counters) {
  counters_ = counters;
  const Optimizer optimizer = options_.descent.optimizer;
  for (int group = 0; group < std::ssize(replicas_.front().groups()); ++group) {
    const std::size_t count = replicas_.front().groups()[group].sizes.weights;
    if (options_.variable_update != VariableUpdate::kIndependent) {
      send_from_first(group, &Variables::weights, count);
      if (optimizer != Optimizer::kSgd) send_from_first(group, &Variables::first_moments, count);
      if (optimizer == Optimizer::kAdam) send_from_first(group, &Variables::second_moments, count);
    }
    for (Replica& replica : replicas_) replica.refresh(group);
  }
  for (Replica& replica : replicas_) replica.set_loss_scale(counters_.loss_scale);
}

}  // namespace headrace::train

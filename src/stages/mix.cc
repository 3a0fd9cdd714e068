// sample_from_datasets and choose_from_datasets, which take each element from one of their inputs.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/numbers.h"
#include "stages/join.h"
#include "stages/shuffle.h"

namespace headrace {
namespace internal {
namespace {

class MixCursor : public StatefulCursor {
 protected:
  struct Input {
    CursorPtr cursor;
    bool ended = false;
  };

  MixCursor(const Node& node, bool stop_on_empty, const Context& context)
      : stop_on_empty_(stop_on_empty) {
    for (const NodePtr& input : node.inputs)
      inputs_.push_back({input->open(context.child(inputs_.size()))});
  }

  bool next_from(std::size_t index, Item& out) {
    Input& input = inputs_[index];
    input.ended = !input.cursor->next(out);
    stopped_ = input.ended && stop_on_empty_;
    return !input.ended;
  }

  void visit(State& state) override {
    state(stopped_);
    for (Input& input : inputs_) state(input.ended, *input.cursor);
  }

  std::vector<Input> inputs_;
  bool stop_on_empty_;
  bool stopped_ = false;
};

class SampleCursor final : public MixCursor {
 public:
  SampleCursor(const Node& node, const SampleOptions& options, std::uint64_t seed,
               const Context& context)
      : MixCursor(node, options.stop_on_empty_dataset, context),
        wanted_(options.weights),
        seed_(seed),
        context_(context) {}

  bool next(Item& out) override {
    while (!stopped_) {
      const std::optional<std::size_t> index = draw();
      if (!index) break;
      if (next_from(*index, out)) return true;
    }
    return false;
  }

 private:
  // Restoring replays a stretch of the stream, which was drawn with the weights of its day.
  void update_weights() {
    if (weights_ == wanted_ ||
        (!weights_.empty() && context_.resources->activity == Activity::kRestoring))
      return;
    weights_ = wanted_;
    context_.demand_stamp();
  }

  std::optional<std::size_t> draw() {
    update_weights();
    const auto weight = [&](std::size_t i) { return inputs_[i].ended ? 0 : weights_[i]; };
    double total = 0;
    for (std::size_t i = 0; i < inputs_.size(); ++i) total += weight(i);
    const double point =
        std::ldexp(static_cast<double>(split_mix(seed_, step_++) >> 11), -53) * total;
    std::optional<std::size_t> chosen;
    double start = 0;
    for (std::size_t i = 0; i < inputs_.size() && start <= point; start += weight(i++)) {
      if (weight(i) > 0) chosen = i;
    }
    return chosen;
  }

  void visit(State& state) override {
    std::vector<double> weights = weights_.empty() ? wanted_ : weights_;
    for (double& weight : weights) state(weight);
    if (state.restoring()) {
      // What was read ahead during the replay would be drawn with either, as timing had it.
      if (weights != wanted_) context_.resources->lockstep = true;
      weights_ = std::move(weights);
    }
    state(step_);
    MixCursor::visit(state);
  }

  const std::vector<double>& wanted_;
  std::vector<double> weights_;  // In use. Empty before the first draw.
  std::uint64_t seed_;
  Context context_;
  std::int64_t step_ = 0;
};

// The last input has the choices.
class ChooseCursor final : public MixCursor {
 public:
  ChooseCursor(const Node& node, const ChooseOptions& options, const Context& context)
      : MixCursor(node, options.stop_on_empty_dataset, context) {}

  bool next(Item& out) override {
    const auto datasets = std::span(inputs_).first(inputs_.size() - 1);
    while (!stopped_ && !std::ranges::all_of(datasets, &Input::ended) &&
           inputs_.back().cursor->next(out)) {
      std::size_t index = 0;
      try {
        if (!out.error) index = index_in(out.element.tensor(), std::ssize(datasets));
      } catch (...) {
        out.fail_in("choose_from_datasets");
      }
      if (out.error || next_from(index, out)) return true;
    }
    return false;
  }

 private:
  static std::size_t index_in(const Tensor& choice, std::int64_t count) {
    if (!is_integer(choice.dtype()) || choice.shape().rank() > 0) {
      fail(Code::kInvalidArgument, "a choice must be one integer, but got ",
           choice.spec().to_string());
    }
    const auto index = number_in<std::int64_t>(choice);
    if (index < 0 || index >= count) {
      fail(Code::kInvalidArgument, "a choice must be from 0 to ", count - 1, ", but got ", index);
    }
    return index;
  }
};

bool is_endless(const std::vector<Dataset>& datasets, const SampleOptions& options) {
  bool any = false;
  bool all = true;
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    if (options.weights[i] == 0) continue;
    any |= datasets[i].cardinality() == kInfinite;
    all &= datasets[i].cardinality() == kInfinite;
  }
  return options.stop_on_empty_dataset ? all : any;
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::sample_from_datasets(const std::vector<Dataset>& datasets,
                                      const SampleOptions& options) {
  Node node = mixture(datasets, "sample_from_datasets");
  SampleOptions settled = options;
  std::vector<double>& weights = settled.weights;
  if (weights.empty()) weights.assign(datasets.size(), 1);
  require(
      weights.size() == datasets.size(), node.name,
      absl::StrCat("there are ", datasets.size(), " datasets, but ", weights.size(), " weights"));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  require(std::isfinite(total) && total > 0 && std::ranges::min(weights) >= 0, node.name,
          "the weights must be finite, not negative, and not all 0");
  node.limit_access(Access::kStream);
  for (const double weight : weights)
    absl::StrAppend(&node.adjustable, std::bit_cast<std::uint64_t>(weight), " ");
  if (options.stop_on_empty_dataset) node.identity += "stop";
  const std::vector<std::uint64_t> seeds = node.traits.shuffle_seeds;
  const ShuffleSeed seed({options.seed, options.rerandomize_each_iteration.value_or(!options.seed)},
                         node);
  node.traits.shuffle_seeds = seeds;  // This one is no shuffle.
  if (is_endless(datasets, settled)) node.traits.cardinality = kInfinite;
  return std::move(node).finish([settled, seed](const Node& self, const Context& context) {
    return std::make_unique<SampleCursor>(self, settled,
                                          seed.of_pass(context.key, *context.resources), context);
  });
}

Dataset Dataset::choose_from_datasets(const std::vector<Dataset>& datasets, const Dataset& choices,
                                      const ChooseOptions& options) {
  const Node without_choices = mixture(datasets, "choose_from_datasets");
  std::vector<Dataset> inputs = datasets;
  inputs.push_back(choices);
  Node node = Node::after(inputs, "choose_from_datasets");
  node.require_host();
  node.limit_access(Access::kStream);
  node.traits.spec = without_choices.traits.spec;
  node.depends_on_length = node.needs_order = true;
  if (options.stop_on_empty_dataset) node.identity += "stop";
  return std::move(node).finish([options](const Node& self, const Context& context) {
    return std::make_unique<ChooseCursor>(self, options, context);
  });
}

}  // namespace headrace

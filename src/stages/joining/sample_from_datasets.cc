#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "stages/batching/detail/length.h"
#include "stages/joining/detail/join.h"
#include "stages/joining/detail/mix_cursor.h"
#include "stages/ordering/detail/shuffle_seed.h"

namespace headrace {
namespace internal {
namespace {

class SampleCursor final : public MixCursor {
 public:
  SampleCursor(const Node& node, const SampleOptions& options, std::uint64_t seed,
               const Context& context)
      : MixCursor(node, options.stop_on_empty_dataset, context),
        name_(node.name()),
        by_(options.by),
        wanted_(options.weights),
        leads_(by_ ? inputs_.size() : 0),
        seed_(seed),
        context_(context) {}

  bool next(Item& out) override {
    while (!stopped_) {
      const std::optional<std::size_t> index = draw();
      if (!index) break;
      if (next_from(*index, out)) {
        count(*index, out);
        return true;
      }
      starts_.clear();
    }
    return false;
  }

 private:
  // Restoring replays a stretch of the stream, which was drawn with the weights of its day.
  void update_weights() {
    if (has_wanted_weights_ ||
        (!weights_.empty() && context_.resources->activity == Activity::kRestoring))
      return;
    has_wanted_weights_ = true;
    if (weights_ == wanted_) return;
    weights_ = wanted_;
    std::ranges::fill(leads_, 0);  // They were in proportion to the old weights.
    starts_.clear();
    context_.demand_stamp();
  }

  // Lays the weights of the inputs that can still be drawn end to end.
  void lay_out_weights() {
    drawable_.clear();
    starts_ = {0};
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].ended || weights_[i] <= 0) continue;
      drawable_.push_back(i);
      starts_.push_back(starts_.back() + weights_[i]);
    }
  }

  std::optional<std::size_t> draw() {
    update_weights();
    if (starts_.empty()) lay_out_weights();
    const std::uint64_t bits = split_mix(seed_, step_++);
    if (drawable_.empty()) return std::nullopt;
    if (by_) return furthest_behind(bits);
    const double point = std::ldexp(static_cast<double>(bits >> 11), -53) * starts_.back();
    return drawable_[std::upper_bound(starts_.begin() + 1, starts_.end() - 1, point) -
                     starts_.begin() - 1];
  }

  // Also measures the others' leads from that one, so that an input which joins later starts level.
  std::size_t furthest_behind(std::uint64_t bits) {
    const std::size_t chosen = std::ranges::min(drawable_, {}, [&](std::size_t index) {
      return std::pair(leads_[index], split_mix(bits, index));
    });
    const double least = leads_[chosen];
    for (const std::size_t index : drawable_) leads_[index] -= least;
    return chosen;
  }

  // An element that is empty or has failed counts as 1, so that its input cannot hold up the rest.
  void count(std::size_t index, Item& item) {
    std::int64_t amount = by_ ? 0 : 1;
    try {
      if (by_ && !item.error) amount = length_in(item.element, *by_);
    } catch (const Error&) {
      item.fail_in(name_);
    }
    if (by_) {
      const double share = weights_[index] / starts_.back();
      leads_[index] += static_cast<double>(std::max<std::int64_t>(amount, 1)) / share;
    }
    if (Meter* meter = context_.meter; meter != nullptr && index < meter->drawn.size())
      meter->drawn[index].fetch_add(amount, std::memory_order_relaxed);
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
    for (double& lead : leads_) state(lead);
    MixCursor::visit(state);
  }

  const std::string& name_;
  const std::optional<std::string>& by_;
  const std::vector<double>& wanted_;
  std::vector<double> leads_;    // With `by`: how far each input is ahead of its share.
  std::vector<double> weights_;  // In use. Empty before the first draw.
  bool has_wanted_weights_ = false;
  std::vector<std::size_t> drawable_;
  std::vector<double> starts_;  // Of each of those, and then their total. Empty if out of date.
  std::uint64_t seed_;
  Context context_;
  std::int64_t step_ = 0;
};

// Whether the mixture never ends, given which of its inputs never do.
bool is_endless(const Node& node, const SampleOptions& options, bool (*never_ends)(const Traits&)) {
  bool any = false;
  bool all = true;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (options.weights[i] == 0) continue;
    any |= never_ends(node.inputs[i]->traits);
    all &= never_ends(node.inputs[i]->traits);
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
      weights.size() == datasets.size(), node.name(),
      absl::StrCat("there are ", datasets.size(), " datasets, but ", weights.size(), " weights"));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  require(std::isfinite(total) && total > 0 && std::ranges::min(weights) >= 0, node.name(),
          "the weights must be finite, not negative, and not all 0");
  node.limit_access(Access::kStream);
  for (const double weight : weights)
    absl::StrAppend(&node.identity.adjustable, std::bit_cast<std::uint64_t>(weight), " ");
  if (options.stop_on_empty_dataset) node.identity.text += "stop";
  if (options.by) node.identity.text += " by " + *options.by;
  if (options.by && node.traits.spec)
    in_stage(node.name(), [&] { counted_field(*node.traits.spec, *options.by); });
  const std::vector<std::uint64_t> seeds = node.traits.shuffle_seeds;
  const ShuffleSeed seed({options.seed, options.rerandomize_each_iteration.value_or(!options.seed)},
                         node);
  node.traits.shuffle_seeds = seeds;  // This one is no shuffle.
  if (is_endless(node, settled, [](const Traits& input) { return input.cardinality == kInfinite; }))
    node.traits.cardinality = kInfinite;
  node.traits.endless =
      is_endless(node, settled, [](const Traits& input) { return input.endless; });
  node.display.sources = datasets.size();
  return std::move(node).finish([settled, seed](const Node& self, const Context& context) {
    return std::make_unique<SampleCursor>(self, settled,
                                          seed.of_pass(context.key, *context.resources), context);
  });
}

}  // namespace headrace

#include <algorithm>
#include <map>
#include <utility>

#include "core/portable_math.h"
#include "core/weights.h"
#include "stages/joining/detail/rekey.h"
#include "stages/ordering/detail/reopen.h"
#include "stages/ordering/detail/shuffle_seed.h"

namespace headrace {
namespace internal {
namespace {

// What is drawn from. Thread-safe.
class Population {
 public:
  Population(std::vector<double> weights, std::int64_t count, bool replaces, std::string_view stage)
      : weights_(weights, stage), count_(count), replaces_(replaces) {
    if (replaces) return;
    const std::int64_t possible =
        std::ranges::count_if(weights, [](double weight) { return weight > 0; });
    require(count <= possible, stage,
            absl::StrCat(
                "only ", possible,
                " elements have a weight above 0, so no more can be drawn without replacement"));
    own_weights_ = std::move(weights);
  }

  bool replaces() const { return replaces_; }

  std::int64_t draw_one(std::uint64_t seed, std::int64_t position) const {
    return static_cast<std::int64_t>(weights_.choose(split_mix(seed, position)));
  }

  // Each element waits for a random time whose rate is its weight, and they come in that order.
  // That is the same as drawing them one by one (Efraimidis and Spirakis, 2006).
  std::vector<std::int64_t> draw_all(std::uint64_t seed) const {
    std::vector<std::pair<double, std::int64_t>> arrivals;
    for (std::int64_t i = 0; i < std::ssize(own_weights_); ++i) {
      const double share = static_cast<double>((split_mix(seed, i) >> 11) + 1) * 0x1p-53;
      if (own_weights_[i] > 0) arrivals.emplace_back(-portable_log(share) / own_weights_[i], i);
    }
    std::ranges::nth_element(arrivals, arrivals.begin() + count_);
    arrivals.resize(count_);
    std::ranges::sort(arrivals);
    std::vector<std::int64_t> drawn;
    for (const auto& arrival : arrivals) drawn.push_back(arrival.second);
    return drawn;
  }

 private:
  Weights weights_;
  std::vector<double> own_weights_;  // Kept only without replacement.
  std::int64_t count_;
  bool replaces_;
};

// The draws without replacement of the passes that are being read. That is one at a time, unless a
// later shuffle mixes the passes of a repeat.
class DrawnPasses {
 public:
  std::int64_t at(const Population& population, std::uint64_t seed, std::int64_t position) {
    if (++reads_ % kReadsKept == 0) older_ = std::exchange(recent_, {});
    std::vector<std::int64_t>& drawn = recent_[seed];
    if (drawn.empty()) drawn = std::move(older_[seed]);
    if (drawn.empty()) drawn = population.draw_all(seed);
    return drawn[position];
  }

 private:
  static constexpr std::int64_t kReadsKept = 1
                                             << 14;  // A pass that so many have missed is dropped.

  std::map<std::uint64_t, std::vector<std::int64_t>> recent_;  // By seed.
  std::map<std::uint64_t, std::vector<std::int64_t>> older_;
  std::int64_t reads_ = 0;
};

class SampleStage final : public ShuffleStage {
 public:
  SampleStage(ShuffleSeed seed, std::shared_ptr<const Population> population)
      : seed_(seed), population_(std::move(population)) {}

  CursorPtr open(const Node& /*node*/, const Context& /*context*/) const override {
    fail(Code::kFailedPrecondition, "sample() only runs on an input with random access");
  }

  Reindexer reindexer(const Context& context) const override {
    return [this, resources = context.resources, pass = std::optional<Key>(),
            seed = std::uint64_t{0}, drawn = DrawnPasses()](std::span<Row> rows) mutable {
      for (Row& row : rows) {
        if (row.context != pass) seed = seed_.of_pass(pass.emplace(row.context), *resources);
        row.index = population_->replaces() ? population_->draw_one(seed, row.index)
                                            : drawn.at(*population_, seed, row.index);
      }
    };
  }

  const ShuffleSeed& seed() const override { return seed_; }

  std::shared_ptr<const ShuffleStage> with(const ShuffleSeed& seed) const override {
    return std::make_shared<SampleStage>(seed, population_);
  }

 private:
  ShuffleSeed seed_;
  std::shared_ptr<const Population> population_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::sample(std::vector<double> weights, std::int64_t count,
                        const WeightedSampleOptions& options) const {
  const std::string name =
      absl::StrCat("sample(", count, options.replacement ? ")" : ", without replacement)");
  Node node = Node::after(with_index(*this, name), name, Flow::other());
  node.keep_notes();
  require(count >= 0, name, "the count must be at least 0");
  node.require_random_access("sample before that stage");
  require(!node.traits.reshuffled, name,
          "the input's order changes with each epoch, so the weights would go to other elements; "
          "leave out the shuffle, since the sample is in a random order anyway");
  require(std::ssize(weights) == node.traits.cardinality, name,
          absl::StrCat("there are ", node.traits.cardinality, " elements, but ", weights.size(),
                       " weights; give one for each element"));
  const std::string_view bytes(reinterpret_cast<const char*>(weights.data()),
                               weights.size() * sizeof(double));
  absl::StrAppend(&node.identity.text, bulk_hash(bytes), " ");
  const ShuffleSeed seed({.seed = options.seed}, node);
  auto population =
      std::make_shared<Population>(std::move(weights), count, options.replacement, name);
  node.traits.cardinality = count;
  const Dataset drawn =
      std::move(node).finish(std::make_shared<SampleStage>(seed, std::move(population)));
  return options.replacement ? keyed_by_position(drawn) : drawn;
}

}  // namespace headrace

// What the stages that choose an order at random share.
#pragma once

#include <cstdint>

#include "runtime/node.h"

namespace headrace::internal {

// Says which random sequence a shuffle draws from in a given pass.
class ShuffleSeed {
 public:
  // Also describes the stage in `node`.
  ShuffleSeed(const ShuffleOptions& options, Node& node)
      : given_(options.seed),
        seed_(options.seed.value_or(0) + node.traits.shard),
        reshuffles_(options.reshuffle_each_iteration),
        stage_(node.traits.random_stages++) {
    absl::StrAppend(&node.identity.text, options.seed.value_or(0), reshuffles_ ? "" : "fixed");
    node.identity.depends_on_length = true;
    node.require_host();
    node.keep_history();
    node.traits.reshuffled |= reshuffles_;
    if (given_) node.traits.shuffle_seeds.push_back(*given_);
  }

  // The user's own seed.
  const std::optional<std::uint64_t>& given() const { return given_; }

  // The same seed, as if the shuffle were random stage number `stage` of its pipeline.
  ShuffleSeed as_stage(int stage) const {
    ShuffleSeed seed = *this;
    seed.stage_ = stage;
    return seed;
  }

  std::uint64_t of_pass(const Key& context, const Resources& resources) const {
    return split_mix((reshuffles_ ? context : resources.seed).rng(stage_).bits(), seed_);
  }

 private:
  std::optional<std::uint64_t> given_;
  std::uint64_t seed_;
  bool reshuffles_;
  int stage_;
};

// Any kind of shuffle.
class ShuffleStage : public OrderStage {
 public:
  virtual const ShuffleSeed& seed() const = 0;
  virtual std::shared_ptr<const ShuffleStage> with(const ShuffleSeed& seed) const = 0;
};

}  // namespace headrace::internal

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
      : seed_(options.seed.value_or(0) + node.traits.shard),
        reshuffles_(options.reshuffle_each_iteration),
        stage_(node.traits.random_stages++) {
    absl::StrAppend(&node.identity, options.seed.value_or(0), reshuffles_ ? "" : "fixed");
    node.depends_on_length = true;
    node.require_host();
    if (!reshuffles_) return;
    node.traits.reshuffled = true;
    node.traits.shuffle_seed = options.seed;
  }

  std::uint64_t of_pass(const Key& context, const Resources& resources) const {
    return split_mix((reshuffles_ ? context : resources.seed).rng(stage_).bits(), seed_);
  }

 private:
  std::uint64_t seed_;
  bool reshuffles_;
  int stage_;
};

}  // namespace headrace::internal

// What the global and the buffered shuffle share.
#pragma once

#include <cstdint>

#include "runtime/node.h"

namespace headrace::internal {

// Says which random sequence a shuffle draws from in a given pass.
class ShuffleSeed {
 public:
  // Also describes the shuffle in `node`.
  ShuffleSeed(const ShuffleOptions& options, Node& node)
      : options_(options), stage_(node.traits.random_stages++) {
    absl::StrAppend(&node.identity, options.seed, options.reshuffle_each_iteration ? "" : "fixed");
    node.depends_on_length = true;
    node.require_host();
  }

  std::uint64_t of_pass(const Key& context, const Resources& resources) const {
    const Key& key = options_.reshuffle_each_iteration ? context : resources.seed;
    return split_mix(key.rng(stage_).bits(), options_.seed);
  }

 private:
  ShuffleOptions options_;
  int stage_;
};

}  // namespace headrace::internal

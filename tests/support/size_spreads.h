// The ways in which the bytes of padded and bucketed batches vary.
#pragma once

#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "headrace/rng.h"

namespace headrace::testing {

struct SizeSpread {
  std::size_t draw(Rng& rng, int batch) const {
    return static_cast<std::size_t>(1e6 * megabytes(rng, batch));
  }

  std::string name;
  double (*megabytes)(Rng& rng, int batch);
};

inline std::vector<SizeSpread> size_spreads() {
  return {{"from 2 to 8 MB", [](Rng& rng, int) { return rng.uniform(2, 8); }},
          {"from 1 kB to 64 MB", [](Rng& rng, int) { return rng.log_uniform(1e-3, 64); }},
          {"seven buckets", [](Rng& rng, int) { return std::exp2(rng.integer(0, 7)); }},
          {"a rare huge one", [](Rng& rng, int) { return rng.bernoulli(0.003) ? 64.0 : 1.0; }},
          {"a long tail", [](Rng& rng, int) { return 0.1 / rng.uniform(1e-4, 1); }},
          {"log-normal", [](Rng& rng, int) { return std::exp(rng.normal()); }},
          {"shortest first", [](Rng&, int batch) { return 0.1 * (1 + batch % 500); }},
          {"longest first", [](Rng&, int batch) { return 0.1 * (500 - batch % 500); }}};
}

}  // namespace headrace::testing

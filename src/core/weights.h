// Drawing an index in proportion to its weight.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include "core/errors.h"

namespace headrace::internal {

class Weights {
 public:
  // Throws for `stage` if they make no sense.
  Weights(std::vector<double> weights, std::string_view stage) : sums_(std::move(weights)) {
    require(std::ranges::all_of(sums_, [](double weight) { return weight >= 0; }), stage,
            "each weight must be a number of at least 0");
    std::partial_sum(sums_.begin(), sums_.end(), sums_.begin());
    require(!sums_.empty() && std::isnormal(sums_.back()), stage,
            "the weights must have a finite sum above 0");
  }

  std::size_t size() const { return sums_.size(); }

  // From 64 random bits. It never gives an index whose weight is 0.
  std::size_t choose(std::uint64_t bits) const {
    const double share = static_cast<double>(bits >> 11) * 0x1p-53;
    const double point = std::min(share * sums_.back(), std::nextafter(sums_.back(), 0.0));
    return std::ranges::upper_bound(sums_, point) - sums_.begin();
  }

 private:
  std::vector<double> sums_;  // Of each weight and those before it.
};

}  // namespace headrace::internal

// The random numbers that functions and operations get.
#pragma once

#include <array>
#include <cstdint>

#pragma GCC visibility push(default)
namespace headrace {

// Random numbers for one element in one stage (Philox4x32-10). The draws depend on the seed, the
// epoch, the element and the stage alone, and are the same on every machine. Not thread-safe.
class Rng {
 public:
  // Distinct arguments give independent sequences. Pipelines make their own; this is for tests.
  explicit Rng(std::uint64_t key_low, std::uint64_t key_high = 0, std::uint32_t stream = 0);

  // 64 random bits.
  std::uint64_t bits();

  // A number in [low, high).
  double uniform(double low = 0, double high = 1);

  // A number in [low, high] whose logarithm is uniform. Both bounds must be positive.
  double log_uniform(double low, double high);

  // An integer in [low, high). Throws if there is none.
  std::int64_t integer(std::int64_t low, std::int64_t high);

  // True with the given probability.
  bool bernoulli(double probability = 0.5);

  double normal(double mean = 0, double deviation = 1);

 private:
  std::uint64_t key_;
  std::array<std::uint64_t, 2> counter_;
  std::uint64_t spare_ = 0;
  bool has_spare_ = false;
};

}  // namespace headrace
#pragma GCC visibility pop

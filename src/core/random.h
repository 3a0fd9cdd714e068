// Everything here decides the order and the random numbers that users see, and so what a saved
// position means. Tests pin the results.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "headrace/rng.h"

namespace headrace::internal {

// Philox4x32-10 (Salmon and others, 2011). Each pair of 32-bit words is packed low word first.
std::array<std::uint64_t, 2> philox(std::array<std::uint64_t, 2> counter, std::uint64_t key);

// 128 bits that stand for an epoch, a pass or an element.
struct Key {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  // The unrelated key of this one's child number `index`.
  Key child(std::uint64_t index) const;

  // The random numbers for this key in random stage number `stage`.
  Rng rng(int stage) const { return Rng(low, high, static_cast<std::uint32_t>(stage)); }

  bool operator==(const Key&) const = default;
};

// Value number `index` of the SplitMix64 sequence `seed`. Shuffles draw from it because they need
// a number per element, and an element may cost less than a call to Philox.
inline std::uint64_t split_mix(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t z = seed + (index + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

// Maps 64 random bits to [0, bound), with a bias below bound / 2^64.
inline std::uint64_t scale_to(std::uint64_t bits, std::uint64_t bound) {
  return static_cast<std::uint64_t>(static_cast<__uint128_t>(bits) * bound >> 64);
}

// A draw from the symmetric beta distribution, whose two parameters are `alpha`, above 0.
double beta(double alpha, Rng& rng);

// A hash that is the same in every process and release. Pass one as `seed` to chain them.
std::uint64_t stable_hash(std::string_view bytes, std::uint64_t seed = 0);

// Another such hash, which is several times as quick on kilobytes or more.
std::uint64_t bulk_hash(std::string_view bytes, std::uint64_t seed = 0);

// Where `position` goes in the permutation of [0, size) chosen by `seed`.
std::int64_t permute(std::int64_t position, std::int64_t size, std::uint64_t seed);

// The same for each of `positions`, in place. It is several times as quick for many.
void permute_each(std::span<std::int64_t> positions, std::int64_t size, std::uint64_t seed);

}  // namespace headrace::internal

#include "core/random.h"

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/numbers.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using internal::permute;

TEST(Permute, OfManyAtOnceIsThatOfEach) {
  for (const std::int64_t size : {1, 5, 1000, 1 << 14}) {
    std::vector<std::int64_t> positions(size);
    std::iota(positions.begin(), positions.end(), 0);
    internal::permute_each(positions, size, 7);
    for (std::int64_t i = 0; i < size; ++i) ASSERT_EQ(positions[i], internal::permute(i, size, 7));
  }
}

// The known answers that Philox's authors publish with Random123.
TEST(Philox, MatchesThePublishedVectors) {
  EXPECT_THAT(internal::philox({0, 0}, 0),
              ::testing::ElementsAre(0xe169c58d6627e8d5, 0x9b00dbd8bc57ac4c));
  EXPECT_THAT(internal::philox({~0UL, ~0UL}, ~0UL),
              ::testing::ElementsAre(0x41c83b0e408f276d, 0x6d5451fda20bc7c6));
}

TEST(Rng, HasTheRightMoments) {
  constexpr int kDraws = 100'000;
  Rng rng(1);
  double uniform = 0;
  double normal = 0;
  double squares = 0;
  double logarithm = 0;
  double heads = 0;
  std::set<std::int64_t> integers;
  for (int i = 0; i < kDraws; ++i) {
    uniform += rng.uniform(2, 4);
    const double z = rng.normal();
    normal += z;
    squares += z * z;
    logarithm += std::log(rng.log_uniform(1, 100));
    heads += rng.bernoulli(0.25) ? 1 : 0;
    integers.insert(rng.integer(-1, 2));
  }
  EXPECT_NEAR(uniform / kDraws, 3, 0.01);
  EXPECT_NEAR(normal / kDraws, 0, 0.015);
  EXPECT_NEAR(squares / kDraws, 1, 0.02);
  EXPECT_NEAR(logarithm / kDraws, std::log(10), 0.02);
  EXPECT_NEAR(heads / kDraws, 0.25, 0.006);
  EXPECT_THAT(integers, ::testing::ElementsAre(-1, 0, 1));
  EXPECT_ERROR(rng.integer(3, 3), "no integer");
}

TEST(Rng, LogUniformAgreesWithTheCLibrary) {
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    const double expected = std::exp(Rng(seed).uniform(std::log(1e-3), std::log(1e5)));
    EXPECT_NEAR(Rng(seed).log_uniform(1e-3, 1e5) / expected, 1, 1e-13);
  }
}

TEST(Permute, IsAPermutationAtEveryLength) {
  for (const std::int64_t size : {1, 2, 3, 63, 64, 65, 8192, 65'537}) {
    std::vector<bool> seen(size);
    for (std::int64_t i = 0; i < size; ++i) seen.at(permute(i, size, 7)) = true;
    EXPECT_EQ(std::ranges::count(seen, true), size);
  }
}

TEST(Permute, MakesEveryOrderEquallyLikely) {
  std::map<Ints, double> counts;
  for (std::uint64_t seed = 0; seed < 12'000; ++seed) {
    Ints order;
    for (int i = 0; i < 5; ++i) order.push_back(permute(i, 5, internal::split_mix(1, seed)));
    ++counts[order];
  }
  double chi_square = 0;
  for (const auto& [order, count] : counts) chi_square += (count - 100) * (count - 100) / 100;
  EXPECT_EQ(counts.size(), 120);
  EXPECT_LT(chi_square, 173);  // The 99.9th percentile for 119 degrees of freedom.
}

TEST(Halves, RoundTripAndRoundToEven) {
  using namespace internal;
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const float low = widen(Float16{bits});
    const float high = widen(Float16{static_cast<std::uint16_t>(bits + 1)});
    ASSERT_EQ(to_float16(-low).bits, bits | 0x8000);
    ASSERT_EQ(to_float16((low + high) / 2).bits, bits + bits % 2);
  }
  EXPECT_EQ(widen(Float16{0x3C00}), 1);
  EXPECT_EQ(widen(Float16{1}), 0x1p-24F);
  EXPECT_EQ(widen(to_float16(1e6F)), INFINITY);
  EXPECT_TRUE(std::isnan(widen(to_float16(NAN))));
  EXPECT_EQ(widen(to_bfloat16(257)), 256);
  EXPECT_EQ(widen(to_bfloat16(259)), 260);
}

}  // namespace
}  // namespace headrace::testing

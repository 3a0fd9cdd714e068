#include "core/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/errors.h"
#include "core/portable_math.h"

namespace headrace {

using internal::portable_exp;
using internal::portable_log;

namespace {

// The logarithm of a draw from the gamma distribution, which itself underflows for a small `shape`.
// It is Marsaglia and Tsang's method for shape + 1, scaled down by a power of a uniform draw.
double log_gamma_draw(double shape, Rng& rng) {
  const double d = shape + 2.0 / 3;
  while (true) {
    const double x = rng.normal();
    const double root = 1 + x / std::sqrt(9 * d);
    const double v = root * root * root;
    if (v > 0 && portable_log(1 - rng.uniform()) < x * x / 2 + d * (1 - v + portable_log(v)))
      return portable_log(d * v) + portable_log(1 - rng.uniform()) / shape;
  }
}

}  // namespace

Rng::Rng(std::uint64_t key_low, std::uint64_t key_high, std::uint32_t stream)
    : key_(key_low), counter_{std::uint64_t{stream} << 32, key_high} {}

std::uint64_t Rng::bits() {
  has_spare_ = !has_spare_;
  if (!has_spare_) return spare_;
  const auto block = internal::philox(counter_, key_);
  ++counter_[0];
  spare_ = block[1];
  return block[0];
}

double Rng::uniform(double low, double high) {
  const double value = low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
  return value == high ? low : value;  // The sum can round up to the excluded bound.
}

double Rng::log_uniform(double low, double high) {
  if (!(low > 0 && low <= high && std::isfinite(high))) {
    internal::fail(Code::kInvalidArgument, "log_uniform needs 0 < low <= high");
  }
  return std::clamp(portable_exp(uniform(portable_log(low), portable_log(high))), low, high);
}

std::int64_t Rng::integer(std::int64_t low, std::int64_t high) {
  if (low >= high) {
    internal::fail(Code::kInvalidArgument, "there is no integer in [", low, ", ", high, ")");
  }
  const auto count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  std::uint64_t draw = bits();
  while (draw * count < -count % count) draw = bits();  // Lemire's test for the biased draws.
  return static_cast<std::int64_t>(low + internal::scale_to(draw, count));
}

bool Rng::bernoulli(double probability) { return uniform() < probability; }

double Rng::normal(double mean, double deviation) {
  while (true) {  // Marsaglia's polar method.
    const double x = uniform(-1, 1);
    const double y = uniform(-1, 1);
    const double square = x * x + y * y;
    if (square > 0 && square < 1) {
      return mean + deviation * x * std::sqrt(std::fabs(2 * portable_log(square) / square));
    }
  }
}

namespace internal {

std::array<std::uint64_t, 2> philox(std::array<std::uint64_t, 2> counter, std::uint64_t key) {
  auto key0 = static_cast<std::uint32_t>(key);
  auto key1 = static_cast<std::uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t product0 = (counter[0] & 0xFFFFFFFF) * 0xD2511F53;
    const std::uint64_t product1 = (counter[1] & 0xFFFFFFFF) * 0xCD9E8D57;
    counter = {std::rotl(product1, 32) ^ (counter[0] >> 32) ^ key0,
               std::rotl(product0, 32) ^ (counter[1] >> 32) ^ key1};
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return counter;
}

Key Key::child(std::uint64_t index) const {
  // Inverting half of the counter keeps children apart from this key's own random numbers.
  const auto block = philox({index, ~high}, low);
  return {block[0], block[1]};
}

double beta(double alpha, Rng& rng) {
  // Beyond these bounds, the draw is as good as 0 or 1, or as a half.
  alpha = std::clamp(alpha, 1e-9, 1e9);
  const double first = log_gamma_draw(alpha, rng);
  return 1 / (1 + portable_exp(std::clamp(log_gamma_draw(alpha, rng) - first, -700.0, 700.0)));
}

std::uint64_t stable_hash(std::string_view bytes, std::uint64_t seed) {
  std::uint64_t hash = split_mix(seed, bytes.size());
  for (; !bytes.empty(); bytes.remove_prefix(std::min<std::size_t>(8, bytes.size()))) {
    std::uint64_t word = 0;
    if (bytes.size() >= 8) {
      std::memcpy(&word, bytes.data(), 8);
      word = __builtin_bswap64(word);
    } else {
      for (const char byte : bytes) word = word << 8 | static_cast<std::uint8_t>(byte);
    }
    hash = split_mix(hash, word);
  }
  return hash;
}

// Eight independent chains keep the processor's multipliers busy.
std::uint64_t bulk_hash(std::string_view bytes, std::uint64_t seed) {
  std::array<std::uint64_t, 8> chains{};
  for (; bytes.size() >= sizeof(chains); bytes.remove_prefix(sizeof(chains))) {
    for (std::size_t i = 0; i < chains.size(); ++i) {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes.data() + 8 * i, 8);
      chains[i] = split_mix(chains[i], word);
    }
  }
  for (const std::uint64_t chain : chains) seed = split_mix(seed, chain);
  return stable_hash(bytes, seed);
}

namespace {

// A Feistel network permutes a power of two, and is applied until the value is below the size.
class Feistel {
 public:
  // Narrow halves mix slowly, so small sizes get a wider domain and more rounds.
  Feistel(std::int64_t size, std::uint64_t seed)
      : bits_(std::max<int>(std::bit_width(static_cast<std::uint64_t>(size)), 6)), seed_(seed) {}

  int rounds() const { return bits_ < 14 ? 16 : 6; }

  // Rounds `round` and `round + 1`.
  std::uint64_t two_rounds(std::uint64_t value, int round) const {
    const int right_bits = bits_ / 2;
    const std::uint64_t right_mask = (std::uint64_t{1} << right_bits) - 1;
    const std::uint64_t left_mask = (std::uint64_t{1} << (bits_ - right_bits)) - 1;
    std::uint64_t left = value >> right_bits;
    std::uint64_t right = value & right_mask;
    left = (left + split_mix(seed_, right * 16 + round)) & left_mask;
    right = (right + split_mix(seed_, left * 16 + round + 1)) & right_mask;
    return left << right_bits | right;
  }

 private:
  int bits_;
  std::uint64_t seed_;
};

}  // namespace

std::int64_t permute(std::int64_t position, std::int64_t size, std::uint64_t seed) {
  const Feistel network(size, seed);
  auto value = static_cast<std::uint64_t>(position);
  do {
    for (int round = 0; round < network.rounds(); round += 2)
      value = network.two_rounds(value, round);
  } while (value >= static_cast<std::uint64_t>(size));
  return static_cast<std::int64_t>(value);
}

// Each round waits for the one before, so a round of many values at once keeps the core busier.
void permute_each(std::span<std::int64_t> positions, std::int64_t size, std::uint64_t seed) {
  constexpr std::size_t kAtOnce = 256;
  const Feistel network(size, seed);
  std::array<std::uint64_t, kAtOnce> values;
  std::array<std::int64_t*, kAtOnce> homes;
  std::size_t count = 0;
  for (auto next = positions.begin(); next != positions.end() || count > 0;) {
    for (; next != positions.end() && count < kAtOnce; ++next, ++count) {
      values[count] = *next;
      homes[count] = &*next;
    }
    for (int round = 0; round < network.rounds(); round += 2) {
      for (std::uint64_t& value : std::span(values).first(count))
        value = network.two_rounds(value, round);
    }
    // Those that are still too large stay for another turn.
    for (std::size_t i = 0, end = std::exchange(count, 0); i < end; ++i) {
      *homes[i] = static_cast<std::int64_t>(values[i]);
      values[count] = values[i];
      homes[count] = homes[i];
      count += values[i] >= static_cast<std::uint64_t>(size) ? 1 : 0;
    }
  }
}

}  // namespace internal
}  // namespace headrace

#include "audio/signal/mel_spectrogram.h"

#include <kiss_fft.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "audio/checks.h"

namespace headrace::audio {
namespace {

// Slaney's scale is linear up to 1 kHz, which is 15 mels, and then has 27 mels to a factor of 6.4.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMels = 15;

double mels_of(double hertz) {
  if (hertz < kKneeHertz) return hertz / kKneeHertz * kKneeMels;
  return kKneeMels + 27 * std::log(hertz / kKneeHertz) / std::log(6.4);
}

double hertz_of(double mels) {
  if (mels < kKneeMels) return mels / kKneeMels * kKneeHertz;
  return kKneeHertz * std::pow(6.4, (mels - kKneeMels) / 27);
}

// The position in a signal of `length` that mirroring at its first and last samples puts at `at`.
std::int64_t mirrored(std::int64_t at, std::int64_t length) {
  const std::int64_t period = std::max<std::int64_t>(2 * (length - 1), 1);
  if (at = std::abs(at); at >= period) at %= period;
  return at < length ? at : period - at;
}

}  // namespace

MelSpectrogram::MelSpectrogram(std::int64_t sample_rate, const LogMelOptions& options)
    : hop_(options.hop_length),
      plan_(kiss_fft_alloc(static_cast<int>(options.n_fft / 2), 0, nullptr, nullptr), std::free),
      band_count_(options.n_mels) {
  if (plan_ == nullptr) throw std::bad_alloc();
  const auto size = static_cast<double>(options.n_fft);
  const auto rate = static_cast<double>(sample_rate);
  for (int i = 0; i < options.n_fft; ++i)
    window_.push_back(static_cast<float>(0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / size)));
  for (int bin = 0; bin <= options.n_fft / 2; ++bin)
    row_starts_.push_back(static_cast<std::int32_t>(bin * kLanes));
  for (int bin = 0; bin < whole_lanes(std::ssize(row_starts_)); ++bin) {
    cosines_.push_back(static_cast<float>(std::cos(2 * std::numbers::pi * bin / size)));
    sines_.push_back(static_cast<float>(std::sin(2 * std::numbers::pi * bin / size)));
  }

  // Each band is a triangle of area 1, from its lower neighbour's peak to its upper neighbour's.
  const double step = mels_of(rate / 2) / static_cast<double>(options.n_mels + 1);
  std::vector<Filter> bands;
  for (int number = 0; number < options.n_mels; ++number) {
    const double low = hertz_of(number * step);
    const double peak = hertz_of((number + 1) * step);
    const double high = hertz_of((number + 2) * step);
    Filter& band = bands.emplace_back(Filter{static_cast<std::int64_t>(low * size / rate) + 1, {}});
    for (std::size_t bin = band.first_row; bin < row_starts_.size(); ++bin) {
      const double hertz = static_cast<double>(bin) * rate / size;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      if (hertz > peak && height < 1e-9) break;
      band.weights.push_back(static_cast<float>(height * 2 / (high - low)));
    }
    if (band.weights.empty()) {
      throw Error(Code::kInvalidArgument,
                  absl::StrCat("band ", number, " would be empty; lower n_mels, or raise n_fft"),
                  "log_mel");
    }
  }
  bands_ = grouped(bands);
}

// KissFFT's own transform of real numbers takes the same two steps, but the second without SIMD.
void MelSpectrogram::compute(std::span<const float> samples, std::span<float> out) const {
  const std::int64_t pairs = std::ssize(window_) / 2;
  std::vector<float> frame(window_.size());
  std::vector<kiss_fft_cpx> padded_spectrum(pairs + 1 + 2 * kLanes);
  kiss_fft_cpx* const spectrum = &padded_spectrum[kLanes];
  std::vector<float> powers(cosines_.size());
  std::vector<float> block(row_starts_.size() * kLanes);
  const std::int64_t frames = frames_of(std::ssize(samples));
  for (std::int64_t first = 0; first < frames; first += kLanes) {
    const std::int64_t count = std::min(kLanes, frames - first);
    for (std::int64_t lane = 0; lane < count; ++lane) {
      cut_frame(samples, (first + lane) * hop_, frame);
      kiss_fft(plan_.get(), reinterpret_cast<const kiss_fft_cpx*>(frame.data()), spectrum);
      spectrum[pairs] = spectrum[0];
      real_powers(&spectrum->r, pairs, cosines_.data(), sines_.data(), powers);
      for (std::int64_t bin = 0; bin <= pairs; ++bin) block[bin * kLanes + lane] = powers[bin];
    }
    write_bands(block, out.subspan(first * band_count_, count * band_count_));
  }
}

void MelSpectrogram::write_bands(std::span<const float> block, std::span<float> out) const {
  std::array<GroupValues, kLanes> logs{};
  for (std::int64_t band = 0; const FilterGroup& group : bands_) {
    apply_filters(group, block.data(), row_starts_.data(), logs);
    to_log10(logs);
    const std::int64_t size = std::min(kGroupSize, band_count_ - band);
    for (std::int64_t lane = 0, at = band; at < std::ssize(out); ++lane, at += band_count_)
      copy_group(logs[lane], size, &out[at]);
    band += size;
  }
}

void MelSpectrogram::cut_frame(std::span<const float> samples, std::int64_t centre,
                               std::span<float> out) const {
  const std::int64_t size = std::ssize(window_);
  const std::int64_t start = centre - size / 2;
  const std::int64_t length = std::ssize(samples);
  const std::int64_t begin = std::max<std::int64_t>(-start, 0);  // Of the part within the clip.
  const std::int64_t end = std::min(size, length - start);
  for (std::int64_t i = 0; i < begin; ++i)
    out[i] = window_[i] * samples[mirrored(start + i, length)];
  for (std::int64_t i = begin; i < end; ++i) out[i] = window_[i] * samples[start + i];
  for (std::int64_t i = end; i < size; ++i)
    out[i] = window_[i] * samples[mirrored(start + i, length)];
}

}  // namespace headrace::audio

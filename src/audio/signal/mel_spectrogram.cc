#include "audio/signal/mel_spectrogram.h"

#include <kiss_fftr.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>

#include "audio/checks.h"
#include "audio/signal/kernels.h"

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

// A plan has scratch space inside, so each thread keeps its own.
kiss_fftr_cfg plan_for(int size) {
  thread_local int planned_size = 0;
  thread_local std::vector<std::max_align_t> memory;
  thread_local kiss_fftr_cfg plan = nullptr;
  if (planned_size != size) {
    std::size_t bytes = 0;
    kiss_fftr_alloc(size, 0, nullptr, &bytes);
    memory.resize(bytes / sizeof(std::max_align_t) + 1);
    plan = kiss_fftr_alloc(size, 0, memory.data(), &bytes);
    planned_size = size;
  }
  return plan;
}

// The position in a signal of `length` that mirroring at its first and last samples puts at `at`.
std::int64_t mirrored(std::int64_t at, std::int64_t length) {
  const std::int64_t period = std::max<std::int64_t>(2 * (length - 1), 1);
  if (at = std::abs(at); at >= period) at %= period;
  return at < length ? at : period - at;
}

}  // namespace

MelSpectrogram::MelSpectrogram(std::int64_t sample_rate, const LogMelOptions& options)
    : hop_(options.hop_length) {
  const auto size = static_cast<double>(options.n_fft);
  const auto rate = static_cast<double>(sample_rate);
  for (int i = 0; i < options.n_fft; ++i)
    window_.push_back(static_cast<float>(0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / size)));
  for (int bin = 0; bin <= options.n_fft / 2; ++bin)
    row_starts_.push_back(static_cast<std::int32_t>(bin * kLanes));

  // Each band is a triangle of area 1, from its lower neighbour's peak to its upper neighbour's.
  const double step = mels_of(rate / 2) / static_cast<double>(options.n_mels + 1);
  for (int number = 0; number < options.n_mels; ++number) {
    const double low = hertz_of(number * step);
    const double peak = hertz_of((number + 1) * step);
    const double high = hertz_of((number + 2) * step);
    Band& band = bands_.emplace_back(Band{static_cast<std::size_t>(low * size / rate) + 1, {}});
    for (std::size_t bin = band.first_bin; bin < row_starts_.size(); ++bin) {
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
}

void MelSpectrogram::compute(std::span<const float> samples, std::span<float> out) const {
  kiss_fftr_state* const plan = plan_for(static_cast<int>(window_.size()));
  std::vector<float> frame(window_.size());
  std::vector<kiss_fft_cpx> spectrum(row_starts_.size());
  std::vector<float> powers(row_starts_.size() * kLanes);
  std::array<float, kLanes> logs{};
  const std::int64_t frames = frames_of(std::ssize(samples));
  for (std::int64_t first = 0; first < frames; first += kLanes) {
    const std::int64_t count = std::min(kLanes, frames - first);
    for (std::int64_t lane = 0; lane < count; ++lane) {
      cut_frame(samples, (first + lane) * hop_, frame);
      kiss_fftr(plan, frame.data(), spectrum.data());
      for (std::int64_t at = lane; const auto [real, imaginary] : spectrum) {
        powers[at] = real * real + imaginary * imaginary;
        at += kLanes;
      }
    }
    for (std::size_t number = 0; number < bands_.size(); ++number) {
      const Band& band = bands_[number];
      weighted_sums(band.weights, &row_starts_[band.first_bin], powers.data(), logs);
      to_log10(logs);
      for (std::int64_t lane = 0; lane < count; ++lane)
        out[(first + lane) * bands_.size() + number] = logs[lane];
    }
  }
}

void MelSpectrogram::cut_frame(std::span<const float> samples, std::int64_t centre,
                               std::span<float> out) const {
  const std::int64_t size = std::ssize(window_);
  const std::int64_t start = centre - size / 2;
  if (start >= 0 && start + size <= std::ssize(samples)) {
    std::transform(window_.begin(), window_.end(), &samples[start], out.data(), std::multiplies());
    return;
  }
  for (std::int64_t i = 0; i < size; ++i)
    out[i] = window_[i] * samples[mirrored(start + i, std::ssize(samples))];
}

}  // namespace headrace::audio

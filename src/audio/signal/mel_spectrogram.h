// The arithmetic of log_mel().
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "audio/signal/kernels.h"
#include "headrace/audio.h"

struct kiss_fft_state;

namespace headrace::audio {

// Thread-safe.
class MelSpectrogram {
 public:
  // Throws if a band is so narrow that no bin of the transform falls in it.
  MelSpectrogram(std::int64_t sample_rate, const LogMelOptions& options);

  std::int64_t frames_of(std::int64_t samples) const { return 1 + samples / hop_; }

  // Writes [frames, bands]. Requires at least one sample, and that all are finite.
  void compute(std::span<const float> samples, std::span<float> out) const;

 private:
  // The frame around `centre`, under the window.
  void cut_frame(std::span<const float> samples, std::int64_t centre, std::span<float> out) const;

  // Writes the bands of as many of the block's frames as `out` has room for.
  void write_bands(std::span<const float> block, std::span<float> out) const;

  std::int64_t hop_;
  std::shared_ptr<kiss_fft_state> plan_;  // A transform of complex numbers only reads it.
  std::vector<float> window_;
  std::vector<float> cosines_;  // Of each bin's angle.
  std::vector<float> sines_;
  std::int64_t band_count_;
  std::vector<FilterGroup> bands_;

  // A block of powers has a row for each bin, with a value for each of kLanes frames.
  std::vector<std::int32_t> row_starts_;
};

}  // namespace headrace::audio

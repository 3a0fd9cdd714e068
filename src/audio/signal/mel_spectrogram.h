// The arithmetic of log_mel().
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headrace/audio.h"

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
  struct Band {
    std::size_t first_bin;
    std::vector<float> weights;
  };

  // The frame around `centre`, under the window.
  void cut_frame(std::span<const float> samples, std::int64_t centre, std::span<float> out) const;

  std::int64_t hop_;
  std::vector<float> window_;
  std::vector<Band> bands_;

  // A block of powers has a row for each bin, with a value for each of kLanes frames.
  std::vector<std::int32_t> row_starts_;
};

}  // namespace headrace::audio

// Changes a signal's rate with libsoxr's filter of high quality.
//
// libsoxr designs its filters anew for each signal, which takes longer than filtering a short one,
// and rounds each result by its place in a block. So its response to impulses is measured once, and
// applied directly. A part of a signal then comes out exactly as it does within the whole.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "audio/signal/kernels.h"

namespace headrace::audio {

// Positions in a signal, from `begin` up to `end`.
struct Interval {
  std::int64_t size() const { return end - begin; }

  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// Thread-safe.
class Resampler {
 public:
  Resampler(std::int64_t from_rate, std::int64_t to_rate);

  std::int64_t output_length(std::int64_t input_length) const;

  // The part of an input of that length on which `output` depends.
  Interval needed_for(Interval output, std::int64_t input_length) const;

  // The results in `output`, from that part of the input, which starts at `input_begin`.
  std::vector<float> resample(std::span<const float> input, std::int64_t input_begin,
                              Interval output) const;

 private:
  void measure_phases(std::int64_t spacing);

  // Deals the inputs of `periods_per_block_` periods, and of the filter's reach, into rows.
  void fill_rows(std::span<const float> input, std::int64_t start, std::span<float> rows) const;

  std::int64_t inputs_;   // In a period.
  std::int64_t outputs_;  // In a period.
  std::int64_t reach_;    // No input that is further from an output counts towards it.

  // Phase p makes output p of each period, from the inputs that start reach_ before the period.
  // There are none if the period is very long, as from 44,101 Hz. libsoxr then does all the work.
  std::vector<FilterGroup> phases_;

  // A row has one input of each period, so one phase of many periods is a sum of rows.
  std::int64_t periods_per_block_ = 0;
  std::int64_t row_size_ = 0;
  std::vector<std::int32_t> row_starts_;  // Of each input from -reach_ on, among the rows.
};

}  // namespace headrace::audio

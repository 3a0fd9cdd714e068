#include "audio/signal/resampler.h"

#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <numeric>

#include "audio/checks.h"

namespace headrace::audio {
namespace {

constexpr std::int64_t kReachAtTheLowerRate = 160;     // The filter's own is about 100.
constexpr std::int64_t kLongestMeasurement = 1 << 22;  // In samples.

// libsoxr's last bits depend on the processor. Weights are rounded far above those.
constexpr double kWeightStep = 1.0 / (1 << 28);

// All of `input` through libsoxr, with `to` outputs for each `from` inputs.
template <typename T>
std::vector<T> through_soxr(std::span<const T> input, std::int64_t from, std::int64_t to,
                            std::int64_t output_length) {
  constexpr bool kIsDouble = std::is_same_v<T, double>;
  const soxr_datatype_t type = kIsDouble ? SOXR_FLOAT64_I : SOXR_FLOAT32_I;
  const soxr_io_spec_t types = soxr_io_spec(type, type);
  const soxr_quality_spec_t quality =
      soxr_quality_spec(SOXR_HQ, kIsDouble ? SOXR_DOUBLE_PRECISION : 0);
  const soxr_runtime_spec_t one_thread = soxr_runtime_spec(1);
  soxr_error_t error = nullptr;

  // libsoxr sets up tables that all its resamplers share, and its engine for doubles reads them.
  static std::mutex shared_tables;
  std::unique_lock lock(shared_tables);
  const std::unique_ptr<soxr, decltype(&soxr_delete)> resampler(
      soxr_create(static_cast<double>(from), static_cast<double>(to), 1, &error, &types, &quality,
                  &one_thread),
      soxr_delete);
  if (!kIsDouble) lock.unlock();

  std::vector<T> output(output_length);
  std::size_t early = 0;
  std::size_t late = 0;
  if (error == nullptr) {
    error = soxr_process(resampler.get(), input.data(), input.size(), nullptr, output.data(),
                         output.size(), &early);
  }
  if (error == nullptr) {
    error = soxr_process(resampler.get(), nullptr, 0, nullptr, output.data() + early,
                         output.size() - early, &late);
  }
  if (error != nullptr) refuse(Code::kUnavailable, "libsoxr cannot resample: ", error);
  return output;
}

}  // namespace

Resampler::Resampler(std::int64_t from_rate, std::int64_t to_rate)
    : inputs_(from_rate / std::gcd(from_rate, to_rate)),
      outputs_(to_rate / std::gcd(from_rate, to_rate)),
      reach_(kReachAtTheLowerRate * std::max(inputs_, outputs_) / outputs_) {
  // A longer period has phases enough to fill its groups.
  while (outputs_ % kGroupSize != 0 && outputs_ < 4 * kGroupSize && inputs_ < 64) {
    inputs_ *= 2;
    outputs_ *= 2;
  }
  // So that impulses do not overlap, and each falls one input later in its period than the last.
  const std::int64_t spacing = (2 * reach_ / inputs_ + 2) * inputs_ + 1;
  if ((inputs_ + 1) * spacing > kLongestMeasurement / std::max<std::int64_t>(outputs_ / inputs_, 1))
    return;
  measure_phases(spacing);
  periods_per_block_ = inputs_ <= 16 ? 8 * kLanes : 2 * kLanes;
  row_size_ = periods_per_block_ + 2 * reach_ / inputs_ + 1;
  for (std::int64_t i = 0; i < inputs_ + 2 * reach_; ++i)
    row_starts_.push_back(static_cast<std::int32_t>(i % inputs_ * row_size_ + i / inputs_));
}

void Resampler::measure_phases(std::int64_t spacing) {
  std::vector<double> impulses((inputs_ + 1) * spacing);
  for (std::int64_t i = 1; i <= inputs_; ++i) impulses[i * spacing] = 1;
  const std::vector<double> response =
      through_soxr<double>(impulses, inputs_, outputs_, output_length(std::ssize(impulses)));

  std::vector<Filter> phases;
  for (std::int64_t phase = 0; phase < outputs_; ++phase) {
    const std::int64_t first = phase * inputs_ / outputs_ - reach_;
    std::vector<float> weights;
    for (std::int64_t input = first; input <= first + 2 * reach_; ++input) {
      const std::int64_t place_in_period = (input % inputs_ + inputs_) % inputs_;
      const std::int64_t impulse = (place_in_period == 0 ? inputs_ : place_in_period) * spacing;
      const double weight = response[(impulse - input) / inputs_ * outputs_ + phase];
      weights.push_back(static_cast<float>(std::round(weight / kWeightStep) * kWeightStep));
    }
    while (!weights.empty() && weights.back() == 0) weights.pop_back();
    const auto start = std::ranges::find_if(weights, [](float weight) { return weight != 0; });
    phases.push_back({reach_ + first + (start - weights.begin()), {start, weights.end()}});
  }
  phases_ = grouped(phases);
}

std::int64_t Resampler::output_length(std::int64_t input_length) const {
  // In floating point, to break ties as libsoxr does.
  const double ratio = static_cast<double>(inputs_) / static_cast<double>(outputs_);
  return std::llround(static_cast<double>(input_length) / ratio);
}

Interval Resampler::needed_for(Interval output, std::int64_t input_length) const {
  if (phases_.empty()) return {0, input_length};
  return {std::max<std::int64_t>(output.begin * inputs_ / outputs_ - reach_, 0),
          std::min(output.end * inputs_ / outputs_ + reach_ + 1, input_length)};
}

std::vector<float> Resampler::resample(std::span<const float> input, std::int64_t input_begin,
                                       Interval output) const {
  if (phases_.empty()) {
    const std::vector<float> whole =
        through_soxr(input, inputs_, outputs_, output_length(std::ssize(input)));
    return {whole.begin() + output.begin, whole.begin() + output.end};
  }
  // Whole periods are made, and then cut down to `output`.
  const std::int64_t first_period = output.begin / outputs_;
  const std::int64_t periods = (output.end + outputs_ - 1) / outputs_ - first_period;
  std::vector<float> results(periods * outputs_);
  std::vector<float> rows(inputs_ * row_size_);
  std::vector<GroupValues> sums(periods_per_block_);
  for (std::int64_t done = 0; done < periods; done += periods_per_block_) {
    const std::int64_t count = std::min(periods_per_block_, periods - done);
    fill_rows(input, (first_period + done) * inputs_ - reach_ - input_begin, rows);
    for (std::int64_t phase = 0; const FilterGroup& group : phases_) {
      apply_filters(group, rows.data(), row_starts_.data(),
                    std::span(sums).first(whole_lanes(count)));
      const std::int64_t size = std::min(kGroupSize, outputs_ - phase);
      for (std::int64_t i = 0; i < count; ++i)
        copy_group(sums[i], size, &results[(done + i) * outputs_ + phase]);
      phase += size;
    }
  }
  results.erase(results.begin(), results.begin() + output.begin % outputs_);
  results.resize(output.size());
  return results;
}

void Resampler::fill_rows(std::span<const float> input, std::int64_t start,
                          std::span<float> rows) const {
  const bool is_within = start >= 0 && start + std::ssize(rows) <= std::ssize(input);
  for (std::int64_t row = 0; row < inputs_; ++row) {
    for (std::int64_t at = start + row; float& value : rows.subspan(row * row_size_, row_size_)) {
      value = is_within || (at >= 0 && at < std::ssize(input)) ? input[at] : 0;
      at += inputs_;
    }
  }
}

}  // namespace headrace::audio

#include <algorithm>
#include <numeric>

#include "audio/ops/clip.h"
#include "headrace/audio.h"

namespace headrace::audio {
namespace {

// A run of from 0 to `widest` positions, anywhere among `size`.
Interval draw_mask(Rng& rng, std::int64_t size, std::int64_t widest) {
  const std::int64_t width = rng.integer(0, std::min(widest, size) + 1);
  const std::int64_t begin = rng.integer(0, size - width + 1);
  return {begin, begin + width};
}

float mean_of(std::span<const float> values) {
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  return values.empty() ? 0 : static_cast<float>(sum / static_cast<double>(values.size()));
}

class SpecAugment final : public Operation {
 public:
  explicit SpecAugment(const SpecAugmentOptions& options) : options_(options) {}

  std::string name() const override {
    return absl::StrCat("spec_augment(", options_.frequency_masks, ", ", options_.frequency_width,
                        ", ", options_.time_masks, ", ", options_.time_width, ", ",
                        options_.time_share, ", ",
                        options_.fill ? absl::StrCat(*options_.fill) : "mean", ")");
  }

  int random_sequences() const override { return 1; }
  bool refuses_batches() const override { return true; }

  std::any note_after(const std::any& earlier) const override {
    if (earlier.type() != typeid(KnownRate)) return earlier;
    refuse(Code::kInvalidArgument, "this applies to a spectrogram, so put it after log_mel");
  }

  TensorSpec output_spec(const TensorSpec& input) const override {
    if (input.dtype == DType::kFloat32 && input.shape.rank() == 2) return input;
    refuse(Code::kInvalidArgument, "expected float32 [frames, bands], as from log_mel, but got ",
           input.to_string());
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    const std::int64_t frames = input.shape()[0];
    const std::int64_t bands = input.shape()[1];
    const auto share = static_cast<std::int64_t>(options_.time_share * static_cast<double>(frames));
    const float fill = options_.fill ? *options_.fill : mean_of(input.values<float>());
    Rng rng = context.rng(0);
    return context.build<float>(input.shape(), [&](std::span<float> out) {
      std::ranges::copy(input.values<float>(), out.begin());
      for (int i = 0; i < options_.frequency_masks; ++i) {
        const Interval mask = draw_mask(rng, bands, options_.frequency_width);
        for (std::int64_t frame = 0; frame < frames; ++frame)
          std::ranges::fill(out.subspan(frame * bands + mask.begin, mask.size()), fill);
      }
      for (int i = 0; i < options_.time_masks; ++i) {
        const Interval mask = draw_mask(rng, frames, std::min(options_.time_width, share));
        std::ranges::fill(out.subspan(mask.begin * bands, mask.size() * bands), fill);
      }
    });
  }

 private:
  SpecAugmentOptions options_;
};

}  // namespace

Op spec_augment(const SpecAugmentOptions& options) {
  constexpr char kName[] = "spec_augment";
  check_setting(kName, "frequency_masks", options.frequency_masks, 0, 1000);
  check_setting(kName, "frequency_width", options.frequency_width, 0, kLongestClip);
  check_setting(kName, "time_masks", options.time_masks, 0, 1000);
  check_setting(kName, "time_width", options.time_width, 0, kLongestClip);
  const bool is_share = options.time_share >= 0 && options.time_share <= 1;
  if (!is_share) throw Error(Code::kInvalidArgument, "time_share must be from 0 to 1", kName);
  return Op(std::make_shared<SpecAugment>(options));
}

}  // namespace headrace::audio

// random_crop and pad_or_trim.
#include <algorithm>

#include "audio/ops/clip.h"
#include "headrace/audio.h"

namespace headrace::audio {
namespace {

// Replaces the clip with a part of itself, which has zeros where it goes past the end.
void keep_part(Fields& fields, Interval part) {
  const Tensor clip = samples_of(fields);
  const std::int64_t channels = clip.shape().rank() == 2 ? clip.shape()[1] : 1;
  const std::int64_t real = std::min(part.end, clip.shape()[0]) - part.begin;
  const auto kept = clip.values<float>().subspan(part.begin * channels, real * channels);
  samples_of(fields) =
      build_floats(fields, with_length(clip.shape(), part.size()), [&](std::span<float> out) {
        std::fill(std::ranges::copy(kept, out.begin()).out, out.end(), 0.0F);
      });
}

class CropClip final : public FieldOperation {
 public:
  explicit CropClip(std::int64_t samples) : crop_{samples} {}

  std::string name() const override { return absl::StrCat("random_crop(", crop_.samples, ")"); }
  int random_sequences() const override { return 1; }
  bool refuses_batches() const override { return true; }
  std::any recipe() const override { return crop_; }
  std::any note_after(const std::any& earlier) const override { return earlier; }

  void describe_fields(FieldSpecs& specs) const override {
    TensorSpec& clip = samples_of(specs);
    check_clip(clip);
    const std::int64_t length = clip.shape[0];
    if (length != kUnknown) clip.shape = with_length(clip.shape, std::min(length, crop_.samples));
  }

  void apply_to_fields(Fields& fields) const override {
    const Tensor& clip = samples_of(fields);
    check_clip(clip.spec());
    keep_part(fields, crop_.draw(clip.shape()[0], fields));
  }

 private:
  RandomCrop crop_;
};

class PadOrTrim final : public FieldOperation {
 public:
  explicit PadOrTrim(std::int64_t samples) : samples_(samples) {}

  std::string name() const override { return absl::StrCat("pad_or_trim(", samples_, ")"); }
  bool refuses_batches() const override { return true; }

  std::any note_after(const std::any& earlier) const override {
    if (earlier.type() != typeid(IsSpectrogram)) return earlier;
    refuse(Code::kInvalidArgument, "zeros are loud in a spectrogram, so put this before log_mel");
  }

  void describe_fields(FieldSpecs& specs) const override {
    TensorSpec& clip = samples_of(specs);
    check_clip(clip);
    clip.shape = with_length(clip.shape, samples_);
  }

  void apply_to_fields(Fields& fields) const override {
    check_clip(samples_of(fields).spec());
    keep_part(fields, {0, samples_});
  }

 private:
  std::int64_t samples_;
};

}  // namespace

Op random_crop(std::int64_t samples) {
  check_setting("random_crop", "samples", samples, 1, kLongestClip);
  return Op(std::make_shared<CropClip>(samples));
}

Op pad_or_trim(std::int64_t samples) {
  check_setting("pad_or_trim", "samples", samples, 1, kLongestClip);
  return Op(std::make_shared<PadOrTrim>(samples));
}

}  // namespace headrace::audio

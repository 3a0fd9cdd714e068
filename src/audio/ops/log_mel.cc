#include <cmath>

#include "audio/ops/clip.h"
#include "audio/signal/mel_spectrogram.h"
#include "headrace/audio.h"

namespace headrace::audio {
namespace {

constexpr float kLoudest = 1e12F;  // No frame's power can overflow below this.

// With no early exit, the loop is vectorised.
bool all_are_sane(std::span<const float> samples) {
  int sane = 1;
  for (const float sample : samples) sane &= static_cast<int>(std::abs(sample) < kLoudest);
  return sane != 0;
}

// Whether the operand is a clip with its rate, or the samples of one.
bool has_rate_beside(Fields& fields) {
  const bool is_samples =
      !fields.path().empty() && fields.path().back() == FieldPath::value_type(kSamplesField);
  return (is_samples || !fields.operand_is_tensor()) && fields.contains(kRateField);
}

class LogMel final : public FieldOperation {
 public:
  LogMel(std::int64_t sample_rate, const LogMelOptions& options)
      : rate_(sample_rate), options_(options), spectrogram_(sample_rate, options) {}

  std::string name() const override {
    return absl::StrCat("log_mel(", rate_, ", ", options_.n_fft, ", ", options_.hop_length, ", ",
                        options_.n_mels, ")");
  }

  bool refuses_batches() const override { return true; }

  std::any note_after(const std::any& earlier) const override {
    if (const auto* rate = std::any_cast<KnownRate>(&earlier)) check_rate(rate->hertz);
    return IsSpectrogram();
  }

  void describe_fields(FieldSpecs& specs) const override {
    const Shape shape = shape_for(samples_of(specs));
    check_nothing_is_lost(specs, kSamplesField, kRateField);
    specs.replace_operand(TensorSpec{shape});
  }

  void apply_to_fields(Fields& fields) const override {
    const Tensor clip = samples_of(fields);
    const Shape shape = shape_for(clip.spec());
    check_nothing_is_lost(fields, kSamplesField, kRateField);
    if (has_rate_beside(fields)) check_rate(fields[kRateField].item<std::int64_t>());
    const std::span<const float> samples = clip.values<float>();
    if (samples.empty()) refuse(Code::kInvalidArgument, "the clip has no samples");
    if (!all_are_sane(samples))
      refuse(Code::kInvalidArgument, "the clip has a sample that is NaN, infinite or beyond 1e12");
    const Tensor result = build_floats(
        fields, shape, [&](std::span<float> out) { spectrogram_.compute(samples, out); });
    if (fields.operand_is_tensor()) {
      fields.operand() = result;
    } else {
      fields.replace_operand(result);
    }
  }

 private:
  Shape shape_for(const TensorSpec& clip) const {
    check_clip(clip);
    if (clip.shape.rank() == 2) {
      refuse(Code::kInvalidArgument, "expected one channel, as float32 [samples], but got ",
             clip.to_string(), "; give decode channels=1");
    }
    const std::int64_t length = clip.shape[0];
    return {length == kUnknown ? kUnknown : spectrogram_.frames_of(length), options_.n_mels};
  }

  void check_rate(std::int64_t hertz) const {
    if (hertz == rate_) return;
    refuse(Code::kInvalidArgument, "the clip's rate is ", hertz, " Hz, and not ", rate_,
           "; give decode and log_mel the same sample_rate");
  }

  std::int64_t rate_;
  LogMelOptions options_;
  MelSpectrogram spectrogram_;
};

}  // namespace

Op log_mel(std::int64_t sample_rate, const LogMelOptions& options) {
  constexpr char kName[] = "log_mel";
  check_setting(kName, "sample_rate", sample_rate, kLowestRate, kHighestRate);
  check_setting(kName, "n_fft", options.n_fft, 4, 1 << 16);
  check_setting(kName, "hop_length", options.hop_length, 1, 1 << 16);
  check_setting(kName, "n_mels", options.n_mels, 1, 4096);
  if (options.n_fft % 2 != 0) throw Error(Code::kInvalidArgument, "n_fft must be even", kName);
  return Op(std::make_shared<LogMel>(sample_rate, options));
}

}  // namespace headrace::audio

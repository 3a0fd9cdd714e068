#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>

#include "audio/files/sound_file.h"
#include "audio/ops/clip.h"
#include "headrace/audio.h"

namespace headrace::audio {
namespace {

using Channels = std::vector<std::vector<float>>;

constexpr char kBytesField[] = "bytes";

// The resampler from each rate that files have had. Thread-safe.
class Resamplers {
 public:
  std::shared_ptr<const Resampler> between(std::int64_t from, std::int64_t to) {
    if (from < kLowestRate || from > kHighestRate) {
      refuse(Code::kInvalidArgument, "the file's rate is ", from, " Hz, and only those from ",
             kLowestRate, " to ", kHighestRate, " are resampled");
    }
    const std::scoped_lock lock(mutex_);
    if (!by_rate_.contains(from) && by_rate_.size() == kMostRates) by_rate_.clear();
    std::shared_ptr<const Resampler>& resampler = by_rate_[from];
    if (resampler == nullptr) resampler = std::make_shared<Resampler>(from, to);
    return resampler;
  }

 private:
  static constexpr std::size_t kMostRates = 64;

  std::mutex mutex_;
  std::map<std::int64_t, std::shared_ptr<const Resampler>> by_rate_;
};

template <typename Leaf>
Leaf& file_of(FieldView<Leaf>& fields) {
  const bool is_column = !fields.operand_is_tensor() && fields.contains(kBytesField);
  return is_column ? fields[kBytesField] : fields.operand();
}

void check_file(const TensorSpec& spec) {
  if (spec.dtype == DType::kBytes && spec.shape.rank() == 0) return;
  refuse(Code::kInvalidArgument, "expected the bytes of one file, but got ", spec.to_string(),
         spec.dtype == DType::kText ? "; for a path, map read_file first" : "");
}

// Adds `values`, which have `count` channels interleaved, to each channel or as their mean to one.
void append(std::span<const float> values, std::size_t count, Channels& channels) {
  if (count == 1) {
    channels[0].insert(channels[0].end(), values.begin(), values.end());
    return;
  }
  for (; !values.empty(); values = values.subspan(count)) {
    if (channels.size() == 1) {
      const float sum = std::accumulate(values.data(), values.data() + count, 0.0F);
      channels[0].push_back(sum / static_cast<float>(count));
    } else {
      for (std::size_t i = 0; i < count; ++i) channels[i].push_back(values[i]);
    }
  }
}

// [samples, count], from that many channels or from one.
Tensor interleaved(const Channels& channels, std::int64_t count) {
  const std::int64_t length = std::ssize(channels[0]);
  return Tensor::build<float>({length, count}, [&](std::span<float> out) {
    for (std::int64_t channel = 0; channel < count; ++channel) {
      const std::vector<float>& own = channels[channel % channels.size()];
      for (std::int64_t i = 0; i < length; ++i) out[i * count + channel] = own[i];
    }
  });
}

class DecodeAudio final : public FieldOperation {
 public:
  DecodeAudio(const DecodeOptions& options, std::optional<RandomCrop> crop,
              std::shared_ptr<Resamplers> resamplers)
      : options_(options), crop_(crop), resamplers_(std::move(resamplers)) {}

  std::string name() const override {
    const std::optional<std::int64_t>& rate = options_.sample_rate;
    const std::optional<int>& channels = options_.channels;
    return absl::StrCat("audio::decode(", rate ? absl::StrCat(*rate, " Hz") : "own rate", ", ",
                        channels ? absl::StrCat(*channels) : "own",
                        channels == 1 ? " channel)" : " channels)");
  }

  std::string identity() const override { return crop_ ? absl::StrCat(crop_->samples) : ""; }
  int random_sequences() const override { return crop_ ? 1 : 0; }
  bool refuses_batches() const override { return true; }

  std::any note_after(const std::any& /*earlier*/) const override {
    return options_.sample_rate ? std::any(KnownRate{*options_.sample_rate}) : std::any();
  }

  std::shared_ptr<const FieldOperation> followed_by(const std::any& recipe) const override {
    const auto* crop = std::any_cast<RandomCrop>(&recipe);
    if (crop == nullptr || crop_) return nullptr;
    return std::make_shared<DecodeAudio>(options_, *crop, resamplers_);
  }

  void describe_fields(FieldSpecs& specs) const override {
    check_file(file_of(specs));
    check_nothing_is_lost(specs, kBytesField, "path");
    const std::int64_t channels = options_.channels ? *options_.channels : kUnknown;
    const TensorSpec samples{channels == 1 ? Shape{kUnknown} : Shape{kUnknown, channels}};
    put_clip(specs, samples, TensorSpec{{}, DType::kInt64});
  }

  void apply_to_fields(Fields& fields) const override {
    try {
      const Tensor bytes = file_of(fields);
      check_file(bytes.spec());
      check_nothing_is_lost(fields, kBytesField, "path");
      SoundFile file(bytes.item<std::string_view>());
      Channels channels = decoded(file, fields);
      const Tensor samples =
          options_.channels == 1
              ? Tensor(std::move(channels[0]))
              : interleaved(channels, options_.channels.value_or(file.channels()));
      put_clip(fields, samples, Tensor::scalar(file.sample_rate()));
    } catch (const Error& error) {
      throw Error(error.code(), error.cause(), name());
    }
  }

 private:
  template <typename Leaf>
  void put_clip(FieldView<Leaf>& fields, const Leaf& samples, const Leaf& rate) const {
    if (!options_.sample_rate) {
      fields.replace_operand(Nested<Leaf>::dict({{kSamplesField, samples}, {kRateField, rate}}));
    } else if (fields.operand_is_tensor()) {
      fields.operand() = samples;
    } else {
      fields.replace_operand(samples);
    }
  }

  Channels decoded(SoundFile& file, const OpContext& context) const {
    const std::int64_t rate = options_.sample_rate.value_or(file.sample_rate());
    const auto resampler =
        rate == file.sample_rate() ? nullptr : resamplers_->between(file.sample_rate(), rate);
    const auto part_to_keep = [&](std::int64_t length) {
      if (resampler) length = resampler->output_length(length);
      return crop_ ? crop_->draw(length, context) : Interval{0, length};
    };
    const auto needed_for = [&](Interval part, std::int64_t length) {
      return resampler ? resampler->needed_for(part, length) : part;
    };

    // Memory grows with what is decoded, whatever the header says.
    const std::int64_t longest = longest_of(file, rate);
    const std::int64_t stated = file.stated_length().value_or(0);
    if (stated > longest) fail_as_too_long();
    Channels channels(channels_to_keep(file));
    const SoundFile::Sink sink = [&](std::span<const float> values) {
      if (std::ssize(channels[0]) + std::ssize(values) / file.channels() > longest)
        fail_as_too_long();
      append(values, file.channels(), channels);
    };

    Interval kept = part_to_keep(stated);
    Interval read = needed_for(kept, stated);
    if (crop_ && file.seeks_exactly() && read.size() < stated / 2) {
      file.read_part(read.begin, read.end, sink);
    } else {
      file.read_all(sink);
      read = {0, std::ssize(channels[0])};
      kept = part_to_keep(read.end);
    }
    for (std::vector<float>& channel : channels) {
      if (resampler) {
        channel = resampler->resample(channel, read.begin, kept);
      } else if (kept.size() < read.size()) {
        const auto begin = channel.begin() + (kept.begin - read.begin);
        channel = std::vector(begin, begin + kept.size());
      }
    }
    return channels;
  }

  std::size_t channels_to_keep(const SoundFile& file) const {
    const int wanted = options_.channels.value_or(file.channels());
    if (wanted == 1 || file.channels() == 1) return 1;
    if (wanted == file.channels()) return wanted;
    refuse(Code::kInvalidArgument, "the file's ", file.channels(), " channels cannot become ",
           wanted, "; ask for 1, or for the file's own");
  }

  // The most samples that each of the file's channels may have.
  std::int64_t longest_of(const SoundFile& file, std::int64_t rate) const {
    const std::int64_t each =
        options_.max_samples / std::max(file.channels(), options_.channels.value_or(1));
    return rate > file.sample_rate() ? each * file.sample_rate() / rate : each;
  }

  [[noreturn]] void fail_as_too_long() const {
    refuse(Code::kResourceExhausted, "the file has or states more than ", options_.max_samples,
           " samples; raise max_samples, or divide the file");
  }

  DecodeOptions options_;
  std::optional<RandomCrop> crop_;
  std::shared_ptr<Resamplers> resamplers_;
};

}  // namespace

Op decode(const DecodeOptions& options) {
  constexpr char kName[] = "audio::decode";
  check_setting(kName, "sample_rate", options.sample_rate.value_or(kLowestRate), kLowestRate,
                kHighestRate);
  check_setting(kName, "channels", options.channels.value_or(1), 1, kMostChannels);
  check_setting(kName, "max_samples", options.max_samples, 1, std::int64_t{1} << 40);
  return Op(std::make_shared<DecodeAudio>(options, std::nullopt, std::make_shared<Resamplers>()));
}

}  // namespace headrace::audio

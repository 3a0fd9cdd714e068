// Speech and other sound. These need the target headrace::audio. A clip is float32 [samples] or
// [samples, channels], or a dict with such "samples" and their int64 "sample_rate".
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/dataset.h"
#include "headrace/operation.h"

#pragma GCC visibility push(default)
namespace headrace::audio {

struct FolderOptions {
  std::vector<std::string> classes{};  // As for class_folders().
};

// {"audio": path, "label": int64} for each audio file under each class folder, in sorted order.
Dataset folder(const std::filesystem::path& directory, const FolderOptions& options = {});

// The classes that folder() gives labels to by default.
std::vector<std::string> class_names(const std::filesystem::path& directory);

struct DecodeOptions {
  // From 1,000 to 768,000. With none, the result is a dict that has the file's own rate too.
  std::optional<std::int64_t> sample_rate{};

  // 1 gives the mean of the file's channels, as [samples]. Any other number gives [samples,
  // channels], from a file that has that many or one. With none, it is the file's own number.
  std::optional<int> channels = 1;

  // A file with more, in all its channels and at either rate, is an error.
  std::int64_t max_samples = std::int64_t{1} << 29;
};

// Turns the bytes of a WAV, FLAC, MP3, Vorbis or Opus file into a clip, whose full scale is from -1
// to 1. It also takes a dict that has them as "bytes", as Hugging Face's audio columns do.
Op decode(const DecodeOptions& options = {});

// That many consecutive samples, from a random place. A shorter clip stays whole. Straight after
// decode(), only that part of a WAV or FLAC file is decoded.
Op random_crop(std::int64_t samples);

// The first `samples`, with zeros after the end of a shorter clip.
Op pad_or_trim(std::int64_t samples);

struct LogMelOptions {
  std::int64_t n_fft = 400;  // The samples in a frame: an even number.
  std::int64_t hop_length = 160;
  std::int64_t n_mels = 80;
};

// Turns a clip of one channel into float32 [1 + samples / hop_length, n_mels]: log10 of the power
// under Slaney's filters, and at least -10. Frames are centred, under a periodic Hann window, and
// the clip is mirrored at its ends.
Op log_mel(std::int64_t sample_rate, const LogMelOptions& options = {});

struct SpecAugmentOptions {
  int frequency_masks = 2;
  std::int64_t frequency_width = 27;  // The most bands in a mask.
  int time_masks = 2;
  std::int64_t time_width = 100;  // The most frames in a mask,
  double time_share = 0.2;        // and its largest share of the clip.
  std::optional<float> fill{};    // Default: the spectrogram's mean.
};

// Hides random runs of the frames and of the bands of float32 [frames, bands].
Op spec_augment(const SpecAugmentOptions& options = {});

struct FileInfo {
  std::string format;  // Such as "WAV" or "Opus".
  std::int64_t sample_rate = 0;
  int channels = 0;
  std::int64_t samples = 0;  // In each channel.
};

// Whether a file that starts with these bytes, of which 12 are enough, may be one for decode().
bool starts_as_audio(std::string_view start);

// Decodes a whole file, and keeps nothing but its description. Throws as decode() would.
FileInfo describe(std::string_view file);

}  // namespace headrace::audio
#pragma GCC visibility pop

#include "audio/files/mp3_frames.h"

#include <algorithm>
#include <cstdlib>

#include "audio/checks.h"

namespace headrace::audio {
namespace {

struct Mp3Frame {
  std::size_t bytes;
  std::int64_t samples;
  std::int64_t rate;
  bool is_mono;
  std::size_t data_start;  // After the header and the side information.

  bool suits(const Mp3Frame& other) const { return rate == other.rate && is_mono == other.is_mono; }
};

constexpr std::int64_t kLargestFrame = 1441;

// The frame of layer III that `bytes` start with, if they do.
std::optional<Mp3Frame> frame_at(std::string_view bytes) {
  constexpr int kKilobits[2][15] = {
      {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
      {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}};
  constexpr int kRates[] = {44'100, 48'000, 32'000};
  constexpr int kRateDivisors[] = {4, 0, 2, 1};  // For MPEG 2.5, none, 2 and 1.
  if (bytes.size() < 4) return std::nullopt;
  const std::uint64_t header = big_endian(bytes.substr(0, 4));
  const int divisor = kRateDivisors[header >> 19 & 3];
  const std::size_t bit_rate = header >> 12 & 15;
  const std::size_t rate = header >> 10 & 3;
  if ((header & 0xFFE6'0000) != 0xFFE2'0000 || divisor == 0 || bit_rate % 15 == 0 || rate == 3)
    return std::nullopt;
  const bool is_mpeg1 = divisor == 1;
  const bool is_mono = (header >> 6 & 3) == 3;
  const std::int64_t samples = is_mpeg1 ? 1152 : 576;
  const std::int64_t hertz = kRates[rate] / divisor;
  const std::size_t padding = header >> 9 & 1;
  const std::size_t mpeg1_side = is_mono ? 17 : 32;
  const std::size_t mpeg2_side = is_mono ? 9 : 17;
  return Mp3Frame{samples * 125 * kKilobits[is_mpeg1 ? 1 : 0][bit_rate] / hertz + padding, samples,
                  hertz, is_mono, 4 + (is_mpeg1 ? mpeg1_side : mpeg2_side)};
}

}  // namespace

bool starts_mp3(std::string_view stream) { return frame_at(stream).has_value(); }

// Three in a row, which other bytes would hardly spell.
std::optional<std::size_t> find_mp3_frames(std::string_view bytes) {
  for (std::size_t at = bytes.find('\xFF'); at < bytes.size(); at = bytes.find('\xFF', at + 1)) {
    std::size_t end = at;
    int count = 0;
    for (; count < 3 && end < bytes.size(); ++count) {
      const std::optional<Mp3Frame> frame = frame_at(bytes.substr(end));
      if (!frame) break;
      end += frame->bytes;
    }
    if (count == 3) return at;
  }
  return std::nullopt;
}

Survey survey_mp3(std::string_view stream) {
  const Mp3Frame first = frame_at(stream).value_or(Mp3Frame{});
  std::int64_t frames = 0;
  std::string_view rest = stream;
  for (auto frame = frame_at(rest); frame && frame->suits(first); frame = frame_at(rest)) {
    if (frame->bytes > rest.size()) refuse(Code::kDataLoss, "the MP3 file is truncated");
    rest.remove_prefix(frame->bytes);
    ++frames;
  }
  if (find_mp3_frames(rest)) {
    refuse(Code::kDataLoss, "the MP3 file is damaged after ", frames,
           " frames, or is several files joined");
  }
  Survey found{Container::kMp3, stream.substr(0, stream.size() - rest.size())};

  // An encoder may spend the first frame on a count of the others.
  const std::string_view tag =
      stream.substr(0, first.bytes).substr(std::min(first.data_start, first.bytes));
  const bool has_tag = tag.starts_with("Xing") || tag.starts_with("Info");
  if (has_tag) --frames;
  const bool has_count = has_tag && tag.size() >= 12 && (tag[7] & 1) != 0;
  const auto stated = static_cast<std::int64_t>(has_count ? big_endian(tag.substr(8, 4)) : 0);
  if (stated == 0) {
    found.unstated = {frames * first.samples, (frames + 2) * kLargestFrame};
  } else if (std::abs(stated - frames) > 1) {  // Some encoders count the first frame too.
    refuse(Code::kDataLoss, "the MP3 file ",
           stated > frames ? "is truncated" : "is several files joined", ": it states ", stated,
           " frames, and has ", frames);
  }
  return found;
}

}  // namespace headrace::audio

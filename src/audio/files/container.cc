#include "audio/files/container.h"

#include <algorithm>

#include "audio/checks.h"
#include "audio/files/mp3_frames.h"
#include "headrace/audio.h"

namespace headrace::audio {
namespace {

using namespace std::string_view_literals;

bool starts_wav(std::string_view file) {
  return file.size() >= 12 && file.substr(8, 4) == "WAVE" &&
         (file.starts_with("RIFF") || file.starts_with("RIFX") || file.starts_with("RF64"));
}

bool starts_id3(std::string_view file) {
  return file.size() >= 10 && file.starts_with("ID3") && file[3] >= 2 && file[3] <= 4;
}

// An MP4 box, ADIF, or ADTS, whose frames start as MP3's do but with a layer of 0.
bool starts_aac(std::string_view file) {
  return file.size() >= 8 && (file.substr(4, 4) == "ftyp" || file.starts_with("ADIF") ||
                              (big_endian(file.substr(0, 2)) & 0xFFF6) == 0xFFF0);
}

std::string_view without_id3(std::string_view file) {
  while (starts_id3(file)) {
    std::size_t size = 0;
    for (const char digit : file.substr(6, 4)) size = size * 128 + (digit & 0x7F);
    const bool has_footer = (file[5] & 0x10) != 0;
    size += has_footer ? 20 : 10;
    if (size >= file.size()) refuse(Code::kDataLoss, "the file is truncated within its ID3 tag");
    file.remove_prefix(size);
    file.remove_prefix(std::min(file.find_first_not_of('\0'), file.size()));
  }
  return file;
}

// A program that writes to a pipe cannot go back for the size, and leaves one near 2^31 or 2^32.
bool is_placeholder(std::uint64_t size) {
  return size >= 0xFFFF'0000 || (size >= 0x7FFF'0000 && size <= 0x8000'0000);
}

void check_wav(std::string_view file) {
  const auto number = file.starts_with("RIFX") ? big_endian : little_endian;
  std::optional<std::uint64_t> long_size;
  for (std::uint64_t at = 12; at + 8 <= file.size();) {
    const std::string_view name = file.substr(at, 4);
    const std::string_view rest = file.substr(at + 8);
    const std::uint64_t size = number(file.substr(at + 4, 4));
    if (name == "ds64" && rest.size() >= 16) long_size = number(rest.substr(8, 8));
    if (name == "data") {
      const std::uint64_t stated = long_size.value_or(is_placeholder(size) ? 0 : size);
      if (stated <= rest.size()) return;
      refuse(Code::kDataLoss, "the WAV file is truncated: it has ", rest.size(), " of its ", stated,
             " bytes of samples");
    }
    at += 8 + size + size % 2;
  }
  refuse(Code::kDataLoss, "the WAV file is truncated or damaged before its samples");
}

void check_ogg(std::string_view file) {
  constexpr std::size_t kHeader = 27;
  constexpr int kFirstPage = 2;
  constexpr int kLastPage = 4;
  bool has_ended = false;
  for (std::size_t at = 0; at + kHeader <= file.size() && file.substr(at, 4) == "OggS";) {
    const std::string_view page = file.substr(at);
    if (at > 0 && (page[5] & kFirstPage) != 0)
      refuse(Code::kInvalidArgument, "the Ogg file has several streams; give each a file");
    const std::size_t segments = big_endian(page.substr(kHeader - 1, 1));
    at += kHeader + segments;
    for (const char size : page.substr(kHeader, segments)) at += static_cast<std::uint8_t>(size);
    has_ended = (page[5] & kLastPage) != 0 && at <= file.size();
  }
  if (!has_ended) refuse(Code::kDataLoss, "the Ogg file is truncated or damaged");
}

}  // namespace

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (std::size_t i = bytes.size(); i-- > 0;)
    number = number << 8 | big_endian(bytes.substr(i, 1));
  return number;
}

bool starts_as_audio(std::string_view start) {
  return starts_wav(start) || starts_id3(start) || starts_aac(start) || starts_mp3(start) ||
         start.starts_with("fLaC") || start.starts_with("OggS\0"sv);
}

Survey survey(std::string_view file) {
  if (file.empty()) refuse(Code::kDataLoss, "the file is empty");
  const std::string_view stream = without_id3(file);
  if (starts_wav(stream)) {
    check_wav(stream);
    return {Container::kWav, stream};
  }
  if (stream.starts_with("OggS")) {
    check_ogg(stream);
    return {Container::kOgg, stream};
  }
  if (stream.starts_with("fLaC")) return {Container::kFlac, stream};
  if (starts_mp3(stream)) return survey_mp3(stream);
  if (starts_aac(stream))
    refuse(Code::kInvalidArgument, "this is AAC or MP4, which is not decoded; convert it to FLAC");
  refuse(Code::kInvalidArgument, "this is not a WAV, FLAC, MP3, Vorbis or Opus file");
}

}  // namespace headrace::audio

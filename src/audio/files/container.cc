#include "audio/files/container.h"

#include <algorithm>

#include "audio/checks.h"
#include "audio/files/mp3_frames.h"
#include "audio/files/ogg_pages.h"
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

// Whether what follows a WAV file's samples is another chunk, a tag or padding.
bool may_follow_samples(std::string_view rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of('\0'), rest.size()));
  if (rest.size() < 8 || starts_id3(rest) || rest.starts_with("TAG")) return true;
  const auto is_printable = [](char each) { return each >= ' ' && each <= '~'; };
  const std::string_view size = rest.substr(4, 4);
  return !starts_wav(rest) && std::ranges::all_of(rest.substr(0, 4), is_printable) &&
         std::min(little_endian(size), big_endian(size)) <= rest.size();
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
      const std::uint64_t stated = long_size.value_or(size);
      if (stated > rest.size() && !long_size && is_placeholder(size)) return;
      if (stated > rest.size()) {
        refuse(Code::kDataLoss, "the WAV file is truncated: it has ", rest.size(), " of its ",
               stated, " bytes of samples");
      }
      if (may_follow_samples(
              rest.substr(std::min<std::size_t>(stated + stated % 2, rest.size()))) ||
          may_follow_samples(rest.substr(stated)))
        return;
      refuse(Code::kDataLoss, "the WAV file goes on after the ", stated,
             " bytes of samples that it states; it was not closed, or is several files joined");
    }
    at += 8 + size + size % 2;
  }
  refuse(Code::kDataLoss, "the WAV file is truncated or damaged before its samples");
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
    check_ogg_pages(stream);
    return {Container::kOgg, stream};
  }
  if (stream.starts_with("fLaC")) return {Container::kFlac, stream};
  if (starts_mp3(stream)) return survey_mp3(stream);
  if (starts_aac(stream))
    refuse(Code::kInvalidArgument, "this is AAC or MP4, which is not decoded; convert it to FLAC");
  // Some programs blank the first frame, or leave other bytes before it.
  if (const auto start = find_mp3_frames(stream.substr(0, 8192)))
    return survey_mp3(stream.substr(*start));
  refuse(Code::kInvalidArgument, "this is not a WAV, FLAC, MP3, Vorbis or Opus file");
}

}  // namespace headrace::audio

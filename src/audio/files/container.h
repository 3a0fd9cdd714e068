// What kind of audio file some bytes are, and whether they are all of it. libsndfile reads what it
// can of a truncated file, and says nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace headrace::audio {

enum class Container : std::uint8_t { kWav, kFlac, kMp3, kOgg };

struct Survey {
  Container container;
  std::string_view stream;  // The file, without its ID3 tags.

  // For an MP3 file that does not state its length: the samples in each channel, and a size of file
  // from which libsndfile guesses at least that many. It reads no more than it has guessed.
  struct Unstated {
    std::int64_t samples;
    std::int64_t bytes;
  };
  std::optional<Unstated> unstated{};
};

// Throws unless `file` is of one of those kinds, and its framing is whole.
Survey survey(std::string_view file);

// The number in up to 8 bytes.
std::uint64_t big_endian(std::string_view bytes);
std::uint64_t little_endian(std::string_view bytes);

}  // namespace headrace::audio

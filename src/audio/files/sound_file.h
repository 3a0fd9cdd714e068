// An audio file in memory, decoded by libsndfile.
#pragma once

#include <sndfile.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "audio/files/container.h"

namespace headrace::audio {

// For one thread. A failure is an Error.
class SoundFile {
 public:
  // Takes the next samples, with their channels interleaved.
  using Sink = std::function<void(std::span<const float>)>;

  // `bytes` must outlive it.
  explicit SoundFile(std::string_view bytes);
  SoundFile(const SoundFile&) = delete;

  std::string format() const;
  std::int64_t sample_rate() const { return info_.samplerate; }
  int channels() const { return info_.channels; }

  // The samples in each channel, by the header's word, if it gives any.
  std::optional<std::int64_t> stated_length() const;

  // Decodes the whole file, and throws if it is shorter than stated.
  void read_all(const Sink& sink);

  // Whether read_part() may be called: it would give just what read_all() does for that part.
  bool seeks_exactly() const;

  // Decodes the samples from `begin` to `end`, and throws if the file is shorter than stated.
  void read_part(std::int64_t begin, std::int64_t end, const Sink& sink);

 private:
  // The file as libsndfile sees it, with zeros from the end of `bytes` up to `size`.
  struct Stream {
    std::string_view bytes;
    sf_count_t size;
    sf_count_t position = 0;
  };

  struct Closer {
    void operator()(SNDFILE* file) const { sf_close(file); }
  };

  static SF_VIRTUAL_IO stream_functions();

  // Returns how many there were, up to `most`.
  std::int64_t read(std::int64_t most, const Sink& sink);

  [[noreturn]] void fail_as_truncated() const;

  Survey survey_;
  Stream stream_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, Closer> file_;
};

}  // namespace headrace::audio

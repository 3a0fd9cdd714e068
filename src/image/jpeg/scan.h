// The compressed data of a JPEG file, and places in it from which decoding can start.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "image/jpeg/huffman.h"

namespace headrace::image {

// A CodePosition in 8 bytes.
struct SeekPoint {
  std::uint64_t bit : 28;
  std::int64_t dc0 : 12;
  std::int64_t dc1 : 12;
  std::int64_t dc2 : 12;
};

// The compressed data of a baseline JPEG, which it can decode from any MCU on.
class Scan {
 public:
  struct Layout {
    std::span<const BlockCoding> codings;  // They must outlive the scan.
    std::int64_t mcus;
    std::int64_t restart_interval;  // In MCUs, or 0 for none.
  };

  // `bytes` runs from the start of the data to the end of the file.
  Scan(std::string_view bytes, const Layout& layout);

  // How many points survey() gives if it succeeds.
  std::size_t point_count() const;

  // Reads all the data, and gives the position of every few MCUs. It gives nothing if there is the
  // least irregularity, since what becomes of a damaged file is for libjpeg alone to say.
  std::vector<SeekPoint> survey() const;

  // Decodes MCU number `mcu`, which is quickest if it follows the last one. `points` must number
  // point_count(). If they are another file's, the result is wrong but the call is safe.
  void decode(std::int64_t mcu, std::span<const SeekPoint> points, Block* const* out);

 private:
  struct Cursor {
    CodePosition position;
    std::int64_t mcu = 0;
  };

  // Copies the data without its stuffed bytes and restart markers. Returns whether the markers are
  // in order, and the end of the image follows them.
  bool unstuff(std::string_view bytes);

  // Counts the MCU that has just been read, and returns whether a restart interval ends with it.
  bool finish_mcu(Cursor& cursor) const;

  Layout layout_;
  std::unique_ptr<std::uint8_t[]> data_;
  std::size_t size_ = 0;
  std::vector<std::size_t> interval_ends_;  // In bytes. The last is size_.
  bool regular_;
  std::int64_t spacing_;  // The MCUs from one point to the next.
  Cursor cursor_;
};

}  // namespace headrace::image

// Decoding only the blocks of a JPEG file that a crop needs.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "image/codecs/libjpeg.h"
#include "image/jpeg/scan.h"
#include "image/jpeg/seek_index.h"
#include "image/render/view.h"

namespace headrace::image {

// Takes the place of libjpeg's entropy decoder, which must read every MCU above and beside a crop,
// and decodes only those within it. libjpeg does all the rest, so the pixels are the same.
class Seeker {
 public:
  // For a `jpeg` that has started to decompress `file`, and has read no row. `region` holds every
  // pixel that will be used, in the output's scale. Returns null, and changes nothing, if the file
  // is not one for seeking in. The result must last as long as rows are read.
  static std::unique_ptr<Seeker> install(Libjpeg& jpeg, std::string_view file, const Rect& region,
                                         SeekIndex& index);

  Seeker(const jpeg_decompress_struct& info, const Rect& region);

 private:
  static boolean next_mcu(j_decompress_ptr info, JBLOCKROW* blocks);

  std::span<const BlockCoding> read_tables(const jpeg_decompress_struct& info);

  std::array<std::optional<HuffmanTable>, NUM_HUFF_TBLS> dc_tables_;
  std::array<std::optional<HuffmanTable>, NUM_HUFF_TBLS> ac_tables_;
  std::array<BlockCoding, D_MAX_BLOCKS_IN_MCU> codings_;
  Scan scan_;
  std::vector<SeekPoint> surveyed_;
  std::span<const SeekPoint> points_;  // Those, or the index's.

  // These count MCUs.
  Rect wanted_;
  std::int64_t row_ = 0;
  std::int64_t column_ = 0;
};

// Whether a Seeker gives exactly libjpeg's pixels on a sample, with the libjpeg that is loaded.
bool seeking_works();

}  // namespace headrace::image

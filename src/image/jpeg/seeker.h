// Sparing libjpeg the blocks that a crop does not need, for the files that baseline.h leaves to it.
#pragma once

#include <memory>

#include "image/codecs/libjpeg.h"
#include "image/jpeg/scan.h"
#include "image/render/view.h"

namespace headrace::image {

// Takes the place of libjpeg's entropy decoder, which must read every MCU above and beside a crop,
// and decodes only those within it. libjpeg does all the rest, so the pixels are the same.
class Seeker {
 public:
  // For a `jpeg` that has started to decompress `scan`, and has read no row. `region` holds every
  // pixel that will be used, in the output's scale. The seeker must last as long as rows are read.
  // Requires seeking_works().
  Seeker(Libjpeg& jpeg, std::unique_ptr<Scan> scan, const Rect& region);
  Seeker(const Seeker&) = delete;
  Seeker& operator=(const Seeker&) = delete;

  // Whether the build has had the header that says where libjpeg keeps its decoder.
  static bool is_built();

 private:
  static boolean next_mcu(j_decompress_ptr info, JBLOCKROW* blocks);

  std::unique_ptr<Scan> scan_;
  Scan::Band band_;

  // These count MCUs.
  Rect wanted_;
  std::int64_t row_ = 0;
  std::int64_t column_ = 0;
};

// Whether a Seeker gives exactly libjpeg's pixels on a sample, with the libjpeg that is loaded.
bool seeking_works();

}  // namespace headrace::image

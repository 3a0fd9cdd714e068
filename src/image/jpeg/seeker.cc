#include "image/jpeg/seeker.h"

#include <algorithm>

#if __has_include(<jpegint.h>)
#include <jpegint.h>
#define HEADRACE_JPEG_INTERNALS
#endif

namespace headrace::image {

Seeker::Seeker(Libjpeg& jpeg, std::unique_ptr<Scan> scan, const Rect& region)
    : scan_(std::move(scan)) {
  const auto [height, width] = scan_->mcu_pixels();
  wanted_ = region.in_units_of({height / jpeg.info.scale_denom, width / jpeg.info.scale_denom});
  scan_->decode(wanted_, band_);  // So that the callback allocates nothing, and cannot throw.
  jpeg.seeker = this;
#ifdef HEADRACE_JPEG_INTERNALS
  jpeg.info.entropy->decode_mcu = next_mcu;
#endif
}

bool Seeker::is_built() {
#ifdef HEADRACE_JPEG_INTERNALS
  return true;
#else
  return false;
#endif
}

// libjpeg asks for every MCU in turn. It gives blocks of zeros, or none in a row that it skips.
boolean Seeker::next_mcu(j_decompress_ptr info, JBLOCKROW* blocks) {
  Seeker& self = *Libjpeg::of(info).seeker;
  const Rect& wanted = self.wanted_;
  if (blocks != nullptr && wanted.contains(self.row_, self.column_)) {
    if (!self.band_.has_row(self.row_))
      self.scan_->decode({self.row_, wanted.left, wanted.bottom() - self.row_, wanted.width},
                         self.band_);
    const std::int16_t* values = self.band_.mcu(self.row_, self.column_);
    for (int block = 0; block < info->blocks_in_MCU; ++block, values += DCTSIZE2)
      std::copy_n(values, DCTSIZE2, *blocks[block]);
  }
  if (++self.column_ == info->MCUs_per_row) {
    self.column_ = 0;
    ++self.row_;
  }
  return TRUE;
}

}  // namespace headrace::image

// The compressed data of a baseline JPEG, which can be decoded from any MCU on.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "image/codecs/libjpeg.h"
#include "image/jpeg/seek_index.h"
#include "image/jpeg/survey.h"
#include "image/render/scratch.h"
#include "image/render/view.h"

namespace headrace::image {

class Scan {
 public:
  // The coefficients of some MCUs. Each has its blocks in the file's order, and each block has its
  // 64 values in rows.
  class Band {
   public:
    const std::int16_t* mcu(std::int64_t row, std::int64_t column) const {
      return values_.data<std::int16_t>() +
             ((row - held_.top) * held_.width + column - held_.left) * mcu_size_;
    }

    bool has_row(std::int64_t row) const { return row >= held_.top && row < held_.bottom(); }

   private:
    friend class Scan;

    Scratch values_;
    Rect held_;
    std::int64_t mcu_size_ = 0;
  };

  // For a `jpeg` that has just read the header of `file`. The result is null unless the file is
  // baseline, with up to three components, and has not the least irregularity: what becomes of a
  // damaged file is for libjpeg alone to say. A file that is not in `index`, which may be null, is
  // read to its end first.
  static std::unique_ptr<Scan> open(const Libjpeg& jpeg, std::string_view file, SeekIndex* index);

  Scan(const jpeg_decompress_struct& info, std::shared_ptr<const Codebook> codebook);

  Size mcu_pixels() const { return mcu_pixels_; }
  int mcu_blocks() const { return codebook_->block_count(); }

  // Decodes the first few rows of `wanted`, which counts MCUs. A `band` is for one set of columns.
  void decode(const Rect& wanted, Band& band) const;

 private:
  // Copies the data without its stuffed bytes and restart markers. Returns whether the markers are
  // all there and in order, and the end of the image follows them.
  bool unstuff(std::string_view bytes);

  // Reads all the data to fill in the points, and returns whether it is regular.
  bool survey();

  CodedData coded() const { return {bytes_.data(), intervals_.back().end, codebook_.get()}; }

  std::shared_ptr<const Codebook> codebook_;
  Size mcu_pixels_;
  Size mcus_;
  std::int64_t restart_interval_;  // In MCUs.
  Scratch bytes_;
  std::vector<Interval> intervals_;

  // Each row of MCUs has a point at its start, and then one every `spacing_` columns.
  std::int64_t spacing_ = 0;
  std::int64_t points_per_row_ = 0;
  std::vector<SeekPoint> points_;
};

}  // namespace headrace::image

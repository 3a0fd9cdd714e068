#include "image/jpeg/seeker.h"

#if __has_include(<jpegint.h>)
#include <jpegint.h>
#define HEADRACE_JPEG_INTERNALS
#endif

namespace headrace::image {
namespace {

using McuDecoder = boolean (*)(j_decompress_ptr, JBLOCKROW*);

// Where libjpeg keeps its entropy decoder, or null in a build without the header that says.
McuDecoder* decoder_of([[maybe_unused]] jpeg_decompress_struct& info) {
#ifdef HEADRACE_JPEG_INTERNALS
  return &info.entropy->decode_mcu;
#else
  return nullptr;
#endif
}

// A lossless file, which libjpeg-turbo 3 reads, has no coefficients.
bool is_plain(Libjpeg& jpeg) {
  jpeg_decompress_struct& info = jpeg.info;
  return info.arith_code == FALSE && jpeg_has_multiple_scans(&info) == FALSE &&
         info.num_components <= 3 && info.Se == DCTSIZE2 - 1 && !jpeg.warned();
}

// The MCUs that `region` touches.
Rect mcus_of(const jpeg_decompress_struct& info, const Rect& region) {
  const std::int64_t block = DCTSIZE * info.scale_num / info.scale_denom;
  const std::int64_t height = block * (info.num_components == 1 ? 1 : info.max_v_samp_factor);
  const std::int64_t width = block * (info.num_components == 1 ? 1 : info.max_h_samp_factor);
  const std::int64_t top = region.top / height;
  const std::int64_t left = region.left / width;
  return {top, left, (region.bottom() - 1) / height + 1 - top,
          (region.right() - 1) / width + 1 - left};
}

}  // namespace

std::unique_ptr<Seeker> Seeker::install(Libjpeg& jpeg, std::string_view file, const Rect& region,
                                        SeekIndex& index) {
  McuDecoder* decoder = decoder_of(jpeg.info);
  if (decoder == nullptr || !is_plain(jpeg)) return nullptr;
  const SeekIndex::Key key = SeekIndex::key_of(file);
  const std::span<const SeekPoint> known = index.find(key);
  if (known.empty() && index.full()) return nullptr;

  auto seeker = std::make_unique<Seeker>(jpeg.info, region);
  seeker->points_ = known;
  if (known.size() != seeker->scan_.point_count()) {
    seeker->points_ = seeker->surveyed_ = seeker->scan_.survey();
    if (seeker->points_.empty()) return nullptr;
    index.insert(key, seeker->points_);
  }
  jpeg.seeker = seeker.get();
  *decoder = next_mcu;
  return seeker;
}

Seeker::Seeker(const jpeg_decompress_struct& info, const Rect& region)
    : scan_({reinterpret_cast<const char*>(info.src->next_input_byte), info.src->bytes_in_buffer},
            {read_tables(info), std::int64_t{info.MCUs_per_row} * info.MCU_rows_in_scan,
             info.restart_interval}),
      wanted_(mcus_of(info, region)) {}

// libjpeg has checked the tables that the scan uses.
std::span<const BlockCoding> Seeker::read_tables(const jpeg_decompress_struct& info) {
  const auto table = [](std::optional<HuffmanTable>& ours, const JHUFF_TBL* theirs, bool dc) {
    return ours ? &*ours : &ours.emplace(std::span(theirs->bits).subspan<1>(), theirs->huffval, dc);
  };
  for (int block = 0; block < info.blocks_in_MCU; ++block) {
    const int component = info.MCU_membership[block];
    const int dc = info.cur_comp_info[component]->dc_tbl_no;
    const int ac = info.cur_comp_info[component]->ac_tbl_no;
    codings_[block] = {component, table(dc_tables_[dc], info.dc_huff_tbl_ptrs[dc], true),
                       table(ac_tables_[ac], info.ac_huff_tbl_ptrs[ac], false)};
  }
  return std::span(codings_).first(info.blocks_in_MCU);
}

// libjpeg asks for every MCU in turn. It gives blocks of zeros, or none in a row that it skips.
boolean Seeker::next_mcu(j_decompress_ptr info, JBLOCKROW* blocks) {
  Seeker& self = *Libjpeg::of(info).seeker;
  if (blocks != nullptr && self.wanted_.contains(self.row_, self.column_)) {
    self.scan_.decode(self.row_ * info->MCUs_per_row + self.column_, self.points_, blocks);
  }
  if (++self.column_ == info->MCUs_per_row) {
    self.column_ = 0;
    ++self.row_;
  }
  return TRUE;
}

}  // namespace headrace::image

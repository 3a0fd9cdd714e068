#include "image/jpeg/scan.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/arithmetic.h"

namespace headrace::image {
namespace {

using internal::divide_up;

// On average, then, half as many bytes are decoded in vain to reach each row of a crop.
constexpr std::int64_t kBytesPerPoint = 224;

constexpr std::size_t kMaxBytes = (std::size_t{1} << 28) / 8 - 1;  // What a SeekPoint can address.

// Each component's last DC coefficient, from which the next one differs.
using DcValues = std::array<int, 3>;

HuffmanCodes codes_of(const JHUFF_TBL& table, bool is_dc) {
  HuffmanCodes codes{is_dc};
  std::copy_n(table.bits + 1, codes.counts.size(), codes.counts.begin());
  std::ranges::copy(table.huffval, codes.meanings.begin());
  return codes;
}

// A lossless file, which libjpeg-turbo 3 reads, has no coefficients, and so another Se.
bool is_baseline(const jpeg_decompress_struct& info) {
  return info.arith_code == FALSE && info.progressive_mode == FALSE && info.data_precision == 8 &&
         info.num_components <= 3 && info.comps_in_scan == info.num_components && info.Ss == 0 &&
         info.Se == DCTSIZE2 - 1 && info.Ah == 0 && info.Al == 0;
}

// Null if a table is missing or is not valid.
std::shared_ptr<const Codebook> codebook_of(const jpeg_decompress_struct& info) {
  std::vector<Codebook::BlockCoding> blocks;
  for (int index = 0; index < info.num_components; ++index) {
    const jpeg_component_info& component = info.comp_info[index];
    if (info.cur_comp_info[index] != &component || component.dc_tbl_no >= NUM_HUFF_TBLS ||
        component.ac_tbl_no >= NUM_HUFF_TBLS)
      return nullptr;
    const JHUFF_TBL* dc = info.dc_huff_tbl_ptrs[component.dc_tbl_no];
    const JHUFF_TBL* ac = info.ac_huff_tbl_ptrs[component.ac_tbl_no];
    if (dc == nullptr || ac == nullptr) return nullptr;
    const int count =
        info.num_components == 1 ? 1 : component.h_samp_factor * component.v_samp_factor;
    blocks.insert(blocks.end(), count, {index, codes_of(*dc, true), codes_of(*ac, false)});
  }
  return blocks.size() <= D_MAX_BLOCKS_IN_MCU ? Codebook::of(blocks) : nullptr;
}

Size mcu_pixels_of(const jpeg_decompress_struct& info) {
  if (info.num_components == 1) return DCTSIZE;
  return {std::int64_t{DCTSIZE} * info.max_v_samp_factor,
          std::int64_t{DCTSIZE} * info.max_h_samp_factor};
}

// Turns the differences in a stream's blocks into DC coefficients.
void add_up_dc(const Codebook& codebook, DcValues dc, std::int16_t* block,
               const std::int16_t* end) {
  while (block != end) {
    for (int i = 0; i < codebook.block_count(); ++i, block += 64) {
      int& last = dc[codebook.component_of(i)];
      last = *block = static_cast<std::int16_t>(last + *block);
    }
  }
}

}  // namespace

std::unique_ptr<Scan> Scan::open(const Libjpeg& jpeg, std::string_view file, SeekIndex* index) {
  const jpeg_decompress_struct& info = jpeg.info;
  if (!is_baseline(info) || jpeg.warned()) return nullptr;
  std::shared_ptr<const Codebook> codebook = codebook_of(info);
  if (codebook == nullptr) return nullptr;
  auto scan = std::make_unique<Scan>(info, std::move(codebook));
  if (!scan->unstuff(
          {reinterpret_cast<const char*>(info.src->next_input_byte), info.src->bytes_in_buffer}))
    return nullptr;

  const auto [rows, columns] = scan->mcus_;
  const auto bytes = static_cast<std::int64_t>(scan->coded().bits / 8);
  if (rows * columns * scan->mcu_blocks() > 4 * bytes) return nullptr;  // A block takes two bits.
  scan->spacing_ = divide_up(columns, std::max<std::int64_t>(bytes / rows / kBytesPerPoint, 1));
  scan->points_per_row_ = divide_up(columns, scan->spacing_);
  scan->points_.resize(rows * scan->points_per_row_);
  const auto survey = [&] { return scan->survey(); };
  const bool is_regular = index != nullptr ? index->fill(file, scan->points_, survey) : survey();
  return is_regular ? std::move(scan) : nullptr;
}

Scan::Scan(const jpeg_decompress_struct& info, std::shared_ptr<const Codebook> codebook)
    : codebook_(std::move(codebook)),
      mcu_pixels_(mcu_pixels_of(info)),
      mcus_(divide_up<std::int64_t>(info.image_height, mcu_pixels_.height),
            divide_up<std::int64_t>(info.image_width, mcu_pixels_.width)),
      restart_interval_(info.restart_interval != 0 ? info.restart_interval
                                                   : mcus_.height * mcus_.width) {}

bool Scan::unstuff(std::string_view bytes) {
  bytes = bytes.substr(0, kMaxBytes);
  bytes_ = Scratch(bytes.size() + CodedData::kPadding);
  std::size_t size = 0;
  for (std::int64_t mcus_left = mcus_.height * mcus_.width; mcus_left > 0;) {
    const std::size_t run = bytes.find('\xFF');
    if (run >= bytes.size() || run + 1 == bytes.size()) return false;
    const auto marker = static_cast<unsigned char>(bytes[run + 1]);
    std::memcpy(bytes_.data() + size, bytes.data(), run + 1);
    size += marker == 0 ? run + 1 : run;
    bytes.remove_prefix(run + 2);
    if (marker == 0) continue;
    const std::int64_t mcus = std::min(restart_interval_, mcus_left);
    mcus_left -= mcus;
    if (marker != (mcus_left > 0 ? JPEG_RST0 + intervals_.size() % 8 : JPEG_EOI)) return false;
    intervals_.push_back({8 * size, static_cast<std::size_t>(mcus * mcu_blocks())});
  }
  std::fill_n(bytes_.data() + size, CodedData::kPadding, 0);
  return true;
}

bool Scan::survey() {
  const CodedData data = coded();
  const int blocks = mcu_blocks();
  const Scratch starts((mcus_.height * mcus_.width * blocks + 2) * sizeof(std::uint32_t));
  if (!find_blocks(data, intervals_, starts.data<std::uint32_t>())) return false;

  const std::uint32_t* start = starts.data<std::uint32_t>();
  auto point = points_.begin();
  DcValues dc{};
  std::int64_t until_restart = restart_interval_;
  for (std::int64_t row = 0; row < mcus_.height; ++row) {
    for (std::int64_t column = 0, next_point = 0; column < mcus_.width; ++column) {
      if (until_restart-- == 0) {
        until_restart = restart_interval_ - 1;
        dc = {};
      }
      if (column == next_point) {
        *point++ = {*start, dc[0], dc[1], dc[2]};
        next_point += spacing_;
      }
      for (int block = 0; block < blocks; ++block) {
        const HuffmanTable& table = codebook_->dc_table(block);
        const std::uint64_t window = data.window(*start++);
        const Symbol& symbol = table.lookup()[window >> (64 - kLookupBits)];
        int& value = dc[codebook_->component_of(block)];
        value += value_of(symbol.bits != 0 ? symbol : table.find(window), window);
        if (value < -2048 || value >= 2048) return false;  // No 8-bit image has such a one.
      }
    }
  }
  return true;
}

void Scan::decode(const Rect& wanted, Band& band) const {
  const std::int64_t first_point = wanted.left / spacing_;
  const std::int64_t left = first_point * spacing_;
  const Rect held{wanted.top, left, std::min<std::int64_t>(wanted.height, kMostStreams),
                  wanted.right() - left};
  band.held_ = held;
  band.mcu_size_ = std::int64_t{64} * mcu_blocks();
  const std::size_t row_bytes = held.width * band.mcu_size_ * sizeof(std::int16_t);
  if (band.values_.data() == nullptr) band.values_ = Scratch(kMostStreams * row_bytes);
  std::memset(band.values_.data(), 0, held.height * row_bytes);

  // Each row is a stream, unless restart markers cut it into several.
  std::array<DecodingStream, kMostStreams> streams{};
  std::array<DcValues, kMostStreams> dc_before{};
  std::size_t count = 0;
  const auto decode_waiting = [&] {
    std::array used_up = streams;
    decode_streams(coded(), std::span(used_up).first(count));
    for (std::size_t i = 0; i < count; ++i)
      add_up_dc(*codebook_, dc_before[i], streams[i].out, streams[i].end);
    count = 0;
  };
  auto* out = band.values_.data<std::int16_t>();
  for (std::int64_t row = held.top; row < held.bottom(); ++row) {
    const SeekPoint point = points_[row * points_per_row_ + first_point];
    std::size_t bit = point.bit;
    DcValues dc = point.dc();
    const std::int64_t row_end = row * mcus_.width + held.right();
    for (std::int64_t mcu = row_end - held.width; mcu < row_end;) {
      const std::int64_t interval = mcu / restart_interval_;
      const std::int64_t mcus = std::min((interval + 1) * restart_interval_, row_end) - mcu;
      streams[count] = {bit, out, out + mcus * band.mcu_size_};
      dc_before[count] = std::exchange(dc, {});
      if (++count == kMostStreams) decode_waiting();
      mcu += mcus;
      out += mcus * band.mcu_size_;
      bit = intervals_[interval].end;
    }
  }
  decode_waiting();
}

}  // namespace headrace::image

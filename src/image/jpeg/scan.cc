#include "image/jpeg/scan.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"

namespace headrace::image {
namespace {

using internal::divide_up;

// On average, then, half as many bytes are skipped to reach each row of a crop.
constexpr std::size_t kBytesPerPoint = 224;

constexpr std::size_t kMaxBytes = (std::size_t{1} << 28) / 8 - 1;  // What a SeekPoint can address.

constexpr unsigned char kFirstRestart = 0xD0;
constexpr unsigned char kEndOfImage = 0xD9;

// No 8-bit image has a DC coefficient that fails this.
bool fits_point(int dc) { return dc >= -2048 && dc < 2048; }

}  // namespace

Scan::Scan(std::string_view bytes, const Layout& layout) : layout_(layout) {
  bytes = bytes.substr(0, kMaxBytes);
  data_ = std::make_unique_for_overwrite<std::uint8_t[]>(bytes.size() + kMcuReach);
  if (layout_.restart_interval == 0) layout_.restart_interval = layout_.mcus;
  regular_ = unstuff(bytes) &&
             std::ssize(interval_ends_) == divide_up(layout_.mcus, layout_.restart_interval);
  std::fill_n(&data_[size_], kMcuReach, 0);
  spacing_ = divide_up<std::int64_t>(layout_.mcus, size_ / kBytesPerPoint + 1);
}

bool Scan::unstuff(std::string_view bytes) {
  while (true) {
    const std::size_t run = bytes.find('\xFF');
    if (run >= bytes.size() || run + 1 == bytes.size()) return false;
    const auto marker = static_cast<unsigned char>(bytes[run + 1]);
    std::memcpy(&data_[size_], bytes.data(), run + 1);
    size_ += marker == 0 ? run + 1 : run;
    bytes.remove_prefix(run + 2);
    if (marker == 0) continue;
    const bool restarts = marker == kFirstRestart + interval_ends_.size() % 8;
    interval_ends_.push_back(size_);
    if (!restarts) return marker == kEndOfImage;
  }
}

std::size_t Scan::point_count() const { return divide_up(layout_.mcus, spacing_); }

bool Scan::finish_mcu(Cursor& cursor) const {
  ++cursor.mcu;
  if (cursor.mcu != layout_.mcus &&
      (interval_ends_.size() == 1 || cursor.mcu % layout_.restart_interval != 0)) {
    return false;
  }
  cursor.position = {.bit = internal::round_up<std::size_t>(cursor.position.bit, 8)};
  return true;
}

std::vector<SeekPoint> Scan::survey() const {
  if (!regular_) return {};
  std::vector<SeekPoint> points(point_count());
  auto interval_end = interval_ends_.begin();
  Cursor cursor;
  const auto& [bit, dc] = cursor.position;
  for (SeekPoint& point : points) {
    point = {bit, dc[0], dc[1], dc[2]};
    for (const std::int64_t end = std::min(cursor.mcu + spacing_, layout_.mcus);
         cursor.mcu < end;) {
      if (!skip_mcu(data_.get(), layout_.codings, cursor.position) || bit > 8 * *interval_end ||
          !std::ranges::all_of(dc, fits_point) ||
          (finish_mcu(cursor) && bit != 8 * *interval_end++)) {
        return {};
      }
    }
  }
  return points;
}

void Scan::decode(std::int64_t mcu, std::span<const SeekPoint> points, Block* const* out) {
  if (mcu != cursor_.mcu) {
    const SeekPoint point = points[mcu / spacing_];
    const std::int64_t first = mcu / spacing_ * spacing_;
    if (cursor_.mcu < first || cursor_.mcu > mcu) {
      const auto dc = [](std::int64_t value) { return static_cast<int>(value); };
      cursor_ = {{point.bit, {dc(point.dc0), dc(point.dc1), dc(point.dc2)}}, first};
    }
  }
  for (CodePosition& position = cursor_.position; cursor_.mcu <= mcu; finish_mcu(cursor_)) {
    position.bit = std::min(position.bit, 8 * size_);
    if (cursor_.mcu < mcu) {
      skip_mcu(data_.get(), layout_.codings, position);
    } else {
      decode_mcu(data_.get(), layout_.codings, position, out);
    }
  }
}

}  // namespace headrace::image

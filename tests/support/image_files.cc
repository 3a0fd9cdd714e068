#include "tests/support/image_files.h"

#include <zlib.h>

#include <algorithm>
#include <array>

namespace headrace::testing {
namespace {

using namespace std::string_literals;

std::string low_first(std::uint64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * i);
  return bytes;
}

std::string high_first(std::uint64_t value) {
  std::string bytes = low_first(value, 4);
  std::ranges::reverse(bytes);
  return bytes;
}

std::string png_chunk(const char* type, const std::string& data) {
  return high_first(data.size()) + type + data + "....";
}

const std::string kFourColours = "\xFF\0\0\0\xFF\0\0\0\xFF\xFF\xFF\xFF"s;

std::string four_colour_tiff() {
  // Each tag has one 32-bit value. The pixels come straight after the header.
  constexpr std::array<std::array<int, 2>, 8> kTags = {
      {{256, 2}, {257, 2}, {258, 8}, {259, 1}, {262, 2}, {273, 8}, {277, 3}, {279, 12}}};
  std::string file = "II*\0"s + low_first(20, 4) + kFourColours + low_first(kTags.size(), 2);
  for (const auto& [tag, value] : kTags)
    file += low_first(tag, 2) + low_first(4, 2) + low_first(1, 4) + low_first(value, 4);
  return file + low_first(0, 4);
}

std::string two_by_two_bmp(int bits, int compression, const std::string& palette,
                           const std::string& pixels) {
  const std::size_t start = 54 + palette.size();
  return "BM" + low_first(start + pixels.size(), 8) + low_first(start, 4) + low_first(40, 4) +
         low_first(2, 4) + low_first(2, 4) + low_first(1, 2) + low_first(bits, 2) +
         low_first(compression, 4) + std::string(12, '\0') + low_first(palette.size() / 4, 8) +
         palette + pixels;
}

}  // namespace

std::string random_png(const Shape& shape, Rng& rng) {
  std::string rows;
  for (std::int64_t y = 0; y < shape[0]; ++y) {
    rows += static_cast<char>(rng.integer(0, 5));
    const std::int64_t range = rng.bernoulli() ? 256 : 3;  // Small differences make Paeth's ties.
    for (std::int64_t i = 0; i < shape[1] * shape[2]; ++i)
      rows += static_cast<char>(rng.integer(0, range) - 1);
  }
  std::string data(compressBound(rows.size()), '\0');
  uLongf size = data.size();
  compress(reinterpret_cast<Bytef*>(data.data()), &size,
           reinterpret_cast<const Bytef*>(rows.data()), rows.size());
  const std::string header =
      high_first(shape[1]) + high_first(shape[0]) + '\x08' + "\0\4\2\6"s[shape[2] - 1] + "\0\0\0"s;
  return with_checksums_mended("\x89PNG\r\n\x1A\n" + png_chunk("IHDR", header) +
                               png_chunk("IDAT", data.substr(0, size / 2)) +
                               png_chunk("IDAT", data.substr(size / 2, size - size / 2)) +
                               png_chunk("IEND", ""));
}

std::string with_checksums_mended(std::string png) {
  for (std::size_t at = 8; at + 12 <= png.size();) {
    std::size_t size = 0;
    for (int i = 0; i < 4; ++i) size = size << 8 | static_cast<unsigned char>(png[at + i]);
    if (at + 12 + size > png.size()) break;
    png.replace(at + 8 + size, 4,
                high_first(crc32(0, reinterpret_cast<const Bytef*>(&png[at + 4]), size + 4)));
    at += 12 + size;
  }
  return png;
}

std::vector<std::string> four_colour_files() {
  // The codes are clear, 0, 1 and 2 in three bits each, and then 3 and end in four.
  const std::string gif =
      "GIF89a\2\0\2\0\x81\0\0"s + kFourColours + ",\0\0\0\0\2\0\2\0\0\2\3\x44\x34\x05\0;"s;
  return {gif,
          four_colour_tiff(),
          two_by_two_bmp(24, 0, "", "\xFF\0\0\xFF\xFF\xFF\0\0\0\0\xFF\0\xFF\0\0\0"s),
          two_by_two_bmp(8, 1, "\0\0\xFF\0\0\xFF\0\0\xFF\0\0\0\xFF\xFF\xFF\0"s,
                         "\1\2\1\3\0\0\1\0\1\1\0\1"s),
          "P6\n# A comment\n2 2\n255\n" + kFourColours,
          "P3 2 2 1\r\n1 0 0  0 1 0\r\n0 0 1  1 1 1\r\n"};
}

}  // namespace headrace::testing

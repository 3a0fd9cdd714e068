#include "audio/files/ogg_pages.h"

#include <array>
#include <cstdint>

#include "audio/checks.h"
#include "audio/files/container.h"

namespace headrace::audio {
namespace {

// Places in a page's header.
constexpr std::size_t kFlagsAt = 5;
constexpr std::size_t kNumberAt = 18;
constexpr std::size_t kChecksumAt = 22;
constexpr std::size_t kSegmentsAt = 26;

constexpr int kFirstPageFlag = 2;
constexpr int kLastPageFlag = 4;
constexpr std::string_view kPageMark{"OggS\0", 5};

constexpr auto kChecksumSteps = [] {
  std::array<std::uint32_t, 256> steps{};
  for (std::uint32_t byte = 0; byte < steps.size(); ++byte) {
    std::uint32_t step = byte << 24;
    for (int bit = 0; bit < 8; ++bit) step = step << 1 ^ (step >> 31) * 0x04C1'1DB7;
    steps[byte] = step;
  }
  return steps;
}();

bool has_right_checksum(std::string_view page) {
  std::uint32_t sum = 0;
  for (const std::string_view part : {page.substr(0, kChecksumAt), std::string_view("\0\0\0\0", 4),
                                      page.substr(kChecksumAt + 4)}) {
    for (const char byte : part)
      sum = sum << 8 ^ kChecksumSteps[sum >> 24 ^ static_cast<std::uint8_t>(byte)];
  }
  return sum == little_endian(page.substr(kChecksumAt, 4));
}

std::string_view first_page(std::string_view bytes) {
  std::size_t size = kSegmentsAt + 1;
  if (size <= bytes.size()) {
    const std::size_t segments = big_endian(bytes.substr(kSegmentsAt, 1));
    for (const char each : bytes.substr(size, segments)) size += static_cast<std::uint8_t>(each);
    size += segments;
  }
  if (size > bytes.size()) refuse(Code::kDataLoss, "the Ogg file is truncated");
  return bytes.substr(0, size);
}

}  // namespace

void check_ogg_pages(std::string_view file) {
  std::uint64_t count = 0;
  bool has_ended = false;
  for (; !has_ended && file.starts_with(kPageMark); ++count) {
    const std::string_view page = first_page(file);
    if (count > 0 && (page[kFlagsAt] & kFirstPageFlag) != 0) break;
    if (!has_right_checksum(page) || little_endian(page.substr(kNumberAt, 4)) != count)
      refuse(Code::kDataLoss, "page ", count, " of the Ogg file is damaged or missing");
    has_ended = (page[kFlagsAt] & kLastPageFlag) != 0;
    file.remove_prefix(page.size());
  }
  if (const std::size_t next = file.find(kPageMark); next < file.size() && (has_ended || next == 0))
    refuse(Code::kInvalidArgument, "the Ogg file has several streams; give each a file");
  // Recorders often do not mark the last page.
  if (!has_ended && !file.empty())
    refuse(Code::kDataLoss, "the Ogg file is truncated or damaged after ", count, " pages");
}

}  // namespace headrace::audio

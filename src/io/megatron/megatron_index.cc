#include "io/megatron/megatron_index.h"

#include <array>
#include <cstring>

#include "core/arithmetic.h"
#include "core/errors.h"

namespace headrace::internal {
namespace {

constexpr std::string_view kMegatronMagic{"MMIDIDX\0\0", 9};

// The header's fields, by their offsets.
constexpr std::int64_t kVersionAt = 9;
constexpr std::int64_t kDTypeAt = 17;
constexpr std::int64_t kSequencesAt = 18;
constexpr std::int64_t kBoundariesAt = 26;
constexpr std::int64_t kLengthsAt = 34;

template <typename T>
T number_at(std::string_view bytes, std::int64_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

// Codes 6 and 7 are floats, whose widths Megatron's releases disagree on.
DType dtype_of_code(std::uint8_t code) {
  using enum DType;
  constexpr std::array kIntegers = {kUInt8, kInt8, kInt16, kInt32, kInt64};
  if (code >= 1 && code <= kIntegers.size()) return kIntegers[code - 1];
  if (code == 8) return kUInt16;
  fail(Code::kInvalidArgument, "the index has the dtype code ", int{code},
       ", which is not one of integers");
}

std::string_view with_sound_header(std::string_view bytes) {
  if (!bytes.starts_with(kMegatronMagic))
    fail(Code::kDataLoss, "this is not a Megatron index, which starts with MMIDIDX");
  if (std::ssize(bytes) < kLengthsAt) fail(Code::kDataLoss, "the index is cut short");
  if (const auto version = number_at<std::uint64_t>(bytes, kVersionAt); version != 1)
    fail(Code::kInvalidArgument, "the index has version ", version, ", and only 1 is known");
  const auto sequences = number_at<std::uint64_t>(bytes, kSequencesAt);
  const auto boundaries = number_at<std::uint64_t>(bytes, kBoundariesAt);
  if (sequences > bytes.size() || boundaries > bytes.size() || boundaries == 0 ||
      kLengthsAt + 12 * sequences + 8 * boundaries > bytes.size())
    fail(Code::kDataLoss, "the index is cut short, or its counts are damaged");
  return bytes;
}

}  // namespace

MegatronIndex::MegatronIndex(std::string_view bytes)
    : bytes_(with_sound_header(bytes)),
      dtype_(dtype_of_code(number_at<std::uint8_t>(bytes, kDTypeAt))),
      sequences_(number_at<std::int64_t>(bytes, kSequencesAt)),
      documents_(number_at<std::int64_t>(bytes, kBoundariesAt) - 1) {
  if (first_sequence_of(0) == 0 && first_sequence_of(documents_) == sequences_) return;
  fail(Code::kDataLoss, "the index's documents do not cover its ", sequences_,
       " sequences; it was written without ending the last document, or is damaged");
}

std::int64_t MegatronIndex::data_bytes() const {
  return sequences_ == 0 ? 0 : range_of_sequence(sequences_ - 1).end;
}

ByteRange MegatronIndex::range_of(std::int64_t document) const {
  const std::int64_t first = first_sequence_of(document);
  const std::int64_t end = first_sequence_of(document + 1);
  if (first < 0 || first > end || end > sequences_)
    fail(Code::kDataLoss, "the index is damaged at document ", document);
  if (first == end) return {};
  ByteRange range = range_of_sequence(first);
  for (std::int64_t next = first + 1; next < end; ++next) range.end = range_of_sequence(next).end;
  return range;
}

// Each sequence must end where the next starts, so that a damaged entry is not believed.
ByteRange MegatronIndex::range_of_sequence(std::int64_t sequence) const {
  const auto offset_of = [&](std::int64_t index) {
    return number_at<std::int64_t>(bytes_, kLengthsAt + 4 * sequences_ + 8 * index);
  };
  const std::int64_t length = number_at<std::int32_t>(bytes_, kLengthsAt + 4 * sequence);
  const std::int64_t begin = offset_of(sequence);
  const auto width = static_cast<std::int64_t>(size_of(dtype_));
  if (length < 0 || begin < 0 || begin > kInt64Max / 2 || begin % width != 0 ||
      (sequence + 1 < sequences_ && offset_of(sequence + 1) != begin + length * width))
    fail(Code::kDataLoss, "the index is damaged at sequence ", sequence);
  return {begin, begin + length * width};
}

std::int64_t MegatronIndex::first_sequence_of(std::int64_t document) const {
  return number_at<std::int64_t>(bytes_, kLengthsAt + 12 * sequences_ + 8 * document);
}

}  // namespace headrace::internal

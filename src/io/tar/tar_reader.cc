#include "io/tar/tar_reader.h"

#include <algorithm>
#include <utility>

#include "core/errors.h"

namespace headrace::internal {
namespace {

// An archive ends with two blocks of zeros, and is then padded to a whole number of records.
constexpr std::int64_t kEndMarkBytes = 1024;
constexpr std::int64_t kUsualRecordBytes = 10240;
constexpr std::int64_t kLargestRecordBytes = 1 << 20;

// Whether a writer could have left that many `zeros` at the end of a file of `size` bytes.
bool is_padding(std::int64_t zeros, std::int64_t size) {
  const std::int64_t power_of_two = std::min(size & -size, kLargestRecordBytes);
  return zeros < kEndMarkBytes + std::max(2 * kUsualRecordBytes, power_of_two);
}

}  // namespace

TarReader::TarReader(Input& input) : input_(input), start_(input.offset()), fed_(start_) { open(); }

void TarReader::open() {
  archive_.emplace(
      Archive::Kind::kTar,
      Archive::Stream{.next = [this] { return feed(); },
                      .skip = [this](std::int64_t count) { input_.seek(fed_ += count); }});
}

std::string_view TarReader::feed() {
  if (std::exchange(feeds_again_, false)) return block_;
  block_ = input_.take_block();
  fed_ = input_.offset();
  return block_;
}

std::optional<Archive::Member> TarReader::next() {
  while (true) {
    if (std::optional<Archive::Member> member = archive_->next()) return member;
    if (!pass_zeros()) return std::nullopt;
    start_ = fed_ - std::ssize(block_);
    feeds_again_ = true;
    open();
  }
}

// Returns whether another archive follows, which then starts block_.
bool TarReader::pass_zeros() {
  if (archive_->offset() == archive_->header_offset())
    fail(Code::kDataLoss,
         "the file is cut short: it lacks the blocks of zeros that end a tar file");
  block_.remove_prefix(block_.size() - std::min<std::size_t>(buffered(), block_.size()));
  do {
    block_.remove_prefix(std::min(block_.find_first_not_of('\0'), block_.size()));
  } while (block_.empty() && !feed().empty());
  const std::int64_t end = fed_ - std::ssize(block_);
  const std::int64_t zeros = end - header_offset();
  if (is_padding(zeros, end) && block_.empty()) return false;
  if (is_padding(zeros, end) && zeros >= kEndMarkBytes && end % kUsualRecordBytes == 0) return true;
  fail(Code::kDataLoss, "the file has ", zeros, " zeros where a header should be, at byte ",
       header_offset(), ". It is damaged or, if archives were joined there, use tar --concatenate");
}

}  // namespace headrace::internal

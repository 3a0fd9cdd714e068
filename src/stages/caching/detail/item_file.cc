#include "stages/caching/detail/item_file.h"

#include "core/errors.h"

namespace headrace::internal {
namespace {

constexpr std::string_view kCacheMagic = "HEADCACH";
constexpr std::uint64_t kCacheVersion = 2;
constexpr std::int64_t kHeaderBytes = 24;  // The magic, the version and a salt for the checksums.
constexpr std::int64_t kPrefixBytes = 16;  // A record's length and checksum.
constexpr std::int64_t kFooterBytes = 16;  // The count of records, and a checksum.
constexpr std::int64_t kBufferBytes = 1 << 20;

std::uint64_t record_checksum(std::string_view record, std::uint64_t salt, std::int64_t index) {
  return stable_hash(record, split_mix(salt, index));
}

std::uint64_t footer_checksum(std::uint64_t salt, std::uint64_t count, std::int64_t end) {
  return split_mix(split_mix(salt, count), end);
}

}  // namespace

ItemFileReader::ItemFileReader(const std::string& path, const char* remedy,
                               const std::optional<FileVersion>& expected)
    : file_(path, expected),
      remedy_(remedy),
      end_(file_.size() - kFooterBytes),
      offset_(kHeaderBytes) {
  if (file_.size() < std::ssize(kCacheMagic) || bytes_at(0, kCacheMagic.size()) != kCacheMagic) {
    fail(Code::kFailedPrecondition, "this file is not a Headrace cache; choose another path");
  }
  expect(end_ >= kHeaderBytes);
  WireReader header(bytes_at(kCacheMagic.size(), kHeaderBytes - kCacheMagic.size()));
  format_ = header.number();
  if (format_ == 0 || format_ > kCacheVersion) {
    fail(Code::kFailedPrecondition, "the cache has format ", format_,
         ", and this release reads formats up to ", kCacheVersion, "; upgrade Headrace");
  }
  salt_ = header.number();
  WireReader footer(bytes_at(end_, kFooterBytes));
  count_ = static_cast<std::int64_t>(footer.number());
  expect(footer.number() == footer_checksum(salt_, count_, end_));
}

std::string_view ItemFileReader::manifest() {
  expect(end_ - kHeaderBytes >= kPrefixBytes);
  WireReader suffix(bytes_at(end_ - kPrefixBytes, kPrefixBytes));
  const std::uint64_t length = suffix.number();
  const std::uint64_t checksum = suffix.number();
  expect(length <= static_cast<std::uint64_t>(end_ - kHeaderBytes - kPrefixBytes));
  const std::string_view bytes =
      bytes_at(end_ - kPrefixBytes - static_cast<std::int64_t>(length), length);
  expect(checksum == record_checksum(bytes, salt_, count_));
  return bytes;
}

void ItemFileReader::read(std::int64_t index, Item& out) {
  for (; index_ <= index; ++index_) {
    expect(end_ - offset_ >= kPrefixBytes);
    WireReader prefix(bytes_at(offset_, kPrefixBytes));
    const std::uint64_t length = prefix.number();
    const std::uint64_t checksum = prefix.number();
    offset_ += kPrefixBytes;
    expect(length <= static_cast<std::uint64_t>(end_ - offset_));
    if (index_ == index) {
      const std::string_view record = bytes_at(offset_, length);
      expect(checksum == record_checksum(record, salt_, index_));
      WireReader in(record);
      out = read_item(in);
    }
    offset_ += static_cast<std::int64_t>(length);
  }
}

void ItemFileReader::rewind() {
  index_ = 0;
  offset_ = kHeaderBytes;
}

void ItemFileReader::expect(bool sound) const {
  if (!sound) fail(Code::kDataLoss, "the cache is cut short or altered; ", remedy_);
}

std::string_view ItemFileReader::bytes_at(std::int64_t offset, std::size_t count) {
  if (offset < buffered_at_ || offset - buffered_at_ + count > buffer_.size()) {
    buffer_.resize(std::max<std::size_t>(count, std::min(kBufferBytes, file_.size() - offset)));
    file_.read(offset, std::as_writable_bytes(std::span(buffer_)));
    buffered_at_ = offset;
  }
  return std::string_view(buffer_).substr(offset - buffered_at_, count);
}

ItemFileWriter::ItemFileWriter(std::unique_ptr<WritableFile> file, std::uint64_t salt)
    : file_(std::move(file)), salt_(salt) {
  buffer_.bytes() = kCacheMagic;
  buffer_.number(kCacheVersion);
  buffer_.number(salt_);
}

void ItemFileWriter::add(const Item& item) {
  record_.bytes().clear();
  write_item(record_, item);
  buffer_.number(record_.bytes().size());
  buffer_.number(record_checksum(record_.bytes(), salt_, count_++));
  buffer_.bytes() += record_.bytes();
  if (std::ssize(buffer_.bytes()) >= kBufferBytes) flush();
}

void ItemFileWriter::commit(std::string_view manifest) {
  buffer_.bytes() += manifest;
  buffer_.number(manifest.size());
  buffer_.number(record_checksum(manifest, salt_, count_));
  const std::int64_t end = written_ + std::ssize(buffer_.bytes());
  buffer_.number(count_);
  buffer_.number(footer_checksum(salt_, count_, end));
  flush();
  file_->commit();
}

void ItemFileWriter::flush() {
  file_->append(buffer_.bytes());
  written_ += std::ssize(buffer_.bytes());
  buffer_.bytes().clear();
}

}  // namespace headrace::internal

#include "io/records/unpacking/contents.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "core/errors.h"
#include "io/records/unpacking/archive.h"

namespace headrace::internal {
namespace {

using namespace std::string_view_literals;

class PlainContents final : public Contents {
 public:
  explicit PlainContents(std::unique_ptr<Readable> file) : file_(std::move(file)) {}

  std::size_t read(std::span<char> out) override {
    out = out.first(std::min<std::size_t>(out.size(), left()));
    file_->read(offset_, std::as_writable_bytes(out));
    offset_ += std::ssize(out);
    return out.size();
  }

  bool compressed() const override { return false; }
  std::int64_t left() const override { return file_->size() - offset_; }

  std::int64_t jump(std::int64_t count) override {
    count = std::min(count, left());
    offset_ += count;
    return count;
  }

  Compression compression(CompressionRule rule) {
    std::array<char, 16> head{};
    const std::size_t size = read(head);
    offset_ = 0;
    return rule({head.data(), size});
  }

 private:
  std::unique_ptr<Readable> file_;
  std::int64_t offset_ = 0;
};

// A compressed file, a block at a time.
class Blocks {
 public:
  explicit Blocks(std::unique_ptr<Contents> file)
      : file_(std::move(file)), block_(std::min<std::int64_t>(file_->left(), 256 << 10)) {}

  std::string_view next() {
    const std::string_view block(block_.data(), file_->read(block_));
    if (const std::size_t last = block.find_last_not_of('\0'); last != std::string_view::npos)
      data_end_ = offset_ + last + 1;
    offset_ += block.size();
    return block;
  }

  // Reads the rest, and returns the size of the file without any zeros at its end.
  std::int64_t finish() {
    while (!next().empty()) {
    }
    return static_cast<std::int64_t>(data_end_);
  }

 private:
  std::unique_ptr<Contents> file_;
  std::vector<char> block_;
  std::size_t offset_ = 0;
  std::size_t data_end_ = 0;
};

// libarchive would not verify gzip's checksum, and does not know a bare zlib stream.
class DeflatedContents final : public Contents {
 public:
  explicit DeflatedContents(std::unique_ptr<Contents> file) : blocks_(std::move(file)) {
    constexpr int kEitherHeader = 32;
    if (inflateInit2(&stream_, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  }
  DeflatedContents(const DeflatedContents&) = delete;
  ~DeflatedContents() override { inflateEnd(&stream_); }

  std::size_t read(std::span<char> out) override {
    const auto room = static_cast<uInt>(std::min<std::size_t>(out.size(), 1 << 30));
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = room;
    while (stream_.avail_out > 0 && step()) {
    }
    if (stream_.avail_out == room && status_ != Z_STREAM_END) {
      // Damage can hide the end of the stream, and then looks like a file that is cut short.
      fail(Code::kDataLoss, "the compressed data is ",
           status_ == Z_BUF_ERROR ? "cut short; if it is damaged too," : "damaged, so",
           " any earlier records may be wrong");
    }
    return room - stream_.avail_out;
  }

 private:
  // Returns false at the end, or after an error.
  bool step() {
    if (status_ != Z_OK && status_ != Z_STREAM_END) return false;
    if (stream_.avail_in == 0) {
      const std::string_view block = blocks_.next();
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(block.data()));
      stream_.avail_in = static_cast<uInt>(block.size());
    }
    if (status_ == Z_STREAM_END) {  // Files may have been joined, or padded with zeros.
      if (stream_.avail_in == 0) return false;
      if (*stream_.next_in == 0) {
        ++stream_.next_in;
        --stream_.avail_in;
        return true;
      }
      inflateReset(&stream_);
    }
    status_ = inflate(&stream_, Z_NO_FLUSH);
    return true;
  }

  Blocks blocks_;
  z_stream stream_{};
  int status_ = Z_OK;
};

class OtherContents final : public Contents {
 public:
  explicit OtherContents(std::unique_ptr<Contents> file)
      : blocks_(std::move(file)),
        archive_(Archive::Kind::kPacked, {.next = [this] { return blocks_.next(); }}),
        empty_(!archive_.next()) {}

  std::size_t read(std::span<char> out) override {
    if (block_.empty() && !empty_) block_ = archive_.block();
    // libarchive takes whatever does not start another bzip2 stream for the end.
    if (block_.empty() && blocks_.finish() > archive_.packed_offset())
      fail(Code::kDataLoss, "the compressed data is damaged, from byte ", archive_.packed_offset(),
           " on");
    const std::size_t count = block_.copy(out.data(), out.size());
    block_.remove_prefix(count);
    return count;
  }

 private:
  Blocks blocks_;
  Archive archive_;
  bool empty_;
  std::string_view block_;
};

}  // namespace

Compression compression_of(std::string_view head) {
  if (head.starts_with("\x1F\x8B\x08")) return Compression::kDeflate;
  const bool zstd = head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\x50\x2A\x4D\x18");
  const bool xz = head.starts_with("\xFD\x37\x7A\x58\x5A\0"sv);
  const bool bzip2 =
      head.starts_with("BZh") && (head.find("1AY&SY") == 4 || head.find("\x17rE8P\x90") == 4);
  return zstd || xz || bzip2 ? Compression::kOther : Compression::kNone;
}

std::unique_ptr<Contents> Contents::open(std::unique_ptr<Readable> file, CompressionRule rule) {
  auto plain = std::make_unique<PlainContents>(std::move(file));
  const Compression compression = rule != nullptr ? plain->compression(rule) : Compression::kNone;
  if (compression == Compression::kDeflate)
    return std::make_unique<DeflatedContents>(std::move(plain));
  if (compression == Compression::kOther) return std::make_unique<OtherContents>(std::move(plain));
  return plain;
}

void check_unpacking(Contents& contents, std::int64_t most, const std::function<void()>& poll) {
  if (!contents.compressed()) return;
  std::vector<char> scratch(256 << 10);
  while (most > 0) {
    poll();
    const std::size_t size = contents.read(scratch);
    if (size == 0) return;
    most -= static_cast<std::int64_t>(size);
  }
}

}  // namespace headrace::internal

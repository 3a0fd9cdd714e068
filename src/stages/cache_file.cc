#include <mutex>

#include "core/errors.h"
#include "core/file.h"
#include "core/new_file.h"
#include "stages/cache_store.h"

namespace headrace::internal {
namespace {

constexpr std::string_view kCacheMagic = "HEADCACH";
constexpr std::uint64_t kCacheVersion = 1;
constexpr std::int64_t kHeaderBytes = 24;  // The magic, the version and the fingerprint.
constexpr std::int64_t kPrefixBytes = 16;  // A record's length and checksum.
constexpr std::int64_t kFooterBytes = 16;  // The count of records, and a checksum.
constexpr std::int64_t kBufferBytes = 1 << 20;

std::uint64_t record_checksum(std::string_view record, std::uint64_t fingerprint,
                              std::int64_t index) {
  return stable_hash(record, split_mix(fingerprint, index));
}

std::uint64_t footer_checksum(std::uint64_t fingerprint, std::uint64_t count, std::int64_t end) {
  return split_mix(split_mix(fingerprint, count), end);
}

// Returns `body()`, and puts the file's name in any Error from it.
decltype(auto) at_path(const std::string& path, const auto& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw located(error, "cache", {path});
  }
}

class FileReader final : public CacheStore::Reader {
 public:
  FileReader(const std::string& path, std::uint64_t fingerprint)
      : path_(path), file_(path), fingerprint_(fingerprint), end_(file_.size() - kFooterBytes) {
    if (file_.size() < std::ssize(kCacheMagic) || bytes_at(0, kCacheMagic.size()) != kCacheMagic) {
      fail(Code::kFailedPrecondition, "this file is not a Headrace cache; choose another path");
    }
    expect(end_ >= kHeaderBytes);
    WireReader header(bytes_at(kCacheMagic.size(), kHeaderBytes - kCacheMagic.size()));
    if (const std::uint64_t version = header.number(); version != kCacheVersion) {
      fail(Code::kFailedPrecondition, "the cache has format ", version,
           ", and this release reads format ", kCacheVersion, "; upgrade Headrace");
    }
    const std::uint64_t written_by = header.number();
    WireReader footer(bytes_at(end_, kFooterBytes));
    count_ = static_cast<std::int64_t>(footer.number());
    expect(footer.number() == footer_checksum(written_by, count_, end_));
    if (written_by != fingerprint) {
      fail(Code::kFailedPrecondition,
           "the cache is from another pipeline: a stage, an argument, a seed or the data differs. "
           "Delete it, or choose another path");
    }
  }

  std::int64_t size() const override { return count_; }

  void read(std::int64_t index, Item& out) override {
    at_path(path_, [&] {
      for (; index_ <= index; ++index_) {
        expect(end_ - offset_ >= kPrefixBytes);
        WireReader prefix(bytes_at(offset_, kPrefixBytes));
        const std::uint64_t length = prefix.number();
        const std::uint64_t checksum = prefix.number();
        offset_ += kPrefixBytes;
        expect(length <= static_cast<std::uint64_t>(end_ - offset_));
        if (index_ == index) decode(bytes_at(offset_, length), checksum, out);
        offset_ += static_cast<std::int64_t>(length);
      }
    });
  }

 private:
  static void expect(bool sound) {
    if (!sound)
      fail(Code::kDataLoss,
           "the cache is cut short or altered; delete it, and it will be made again");
  }

  void decode(std::string_view record, std::uint64_t checksum, Item& out) const {
    expect(checksum == record_checksum(record, fingerprint_, index_));
    WireReader in(record);
    out = read_item(in);
  }

  // The file has them. They last until the next call.
  std::string_view bytes_at(std::int64_t offset, std::size_t count) {
    if (offset < buffered_at_ || offset - buffered_at_ + count > buffer_.size()) {
      buffer_.resize(std::max<std::size_t>(count, std::min(kBufferBytes, file_.size() - offset)));
      file_.read(offset, std::as_writable_bytes(std::span(buffer_)));
      buffered_at_ = offset;
    }
    return std::string_view(buffer_).substr(offset - buffered_at_, count);
  }

  const std::string& path_;
  File file_;
  std::uint64_t fingerprint_;
  std::int64_t end_;  // Of the records.
  std::int64_t count_ = 0;
  std::int64_t index_ = 0;  // Of the record at offset_.
  std::int64_t offset_ = kHeaderBytes;
  std::string buffer_;
  std::int64_t buffered_at_ = 0;
};

class FileWriter final : public CacheStore::Writer {
 public:
  FileWriter(const std::string& path, std::unique_ptr<NewFile> file, std::uint64_t fingerprint)
      : path_(path), file_(std::move(file)), fingerprint_(fingerprint) {
    buffer_.bytes() = kCacheMagic;
    buffer_.number(kCacheVersion);
    buffer_.number(fingerprint);
  }

  void add(const Item& item) override {
    record_.bytes().clear();
    write_item(record_, item);
    buffer_.number(record_.bytes().size());
    buffer_.number(record_checksum(record_.bytes(), fingerprint_, count_++));
    buffer_.bytes() += record_.bytes();
    if (std::ssize(buffer_.bytes()) >= kBufferBytes) flush();
  }

  void commit() override {
    const std::int64_t end = written_ + std::ssize(buffer_.bytes());
    buffer_.number(count_);
    buffer_.number(footer_checksum(fingerprint_, count_, end));
    flush();
    at_path(path_, [&] { file_->commit(); });
  }

 private:
  void flush() {
    at_path(path_, [&] { file_->append(buffer_.bytes()); });
    written_ += std::ssize(buffer_.bytes());
    buffer_.bytes().clear();
  }

  const std::string& path_;
  std::unique_ptr<NewFile> file_;
  std::uint64_t fingerprint_;
  WireWriter record_;
  WireWriter buffer_;
  std::int64_t count_ = 0;
  std::int64_t written_ = 0;
};

class FileStore final : public CacheStore {
 public:
  FileStore(std::string path, std::function<std::uint64_t()> fingerprint)
      : path_(std::move(path)), find_fingerprint_(std::move(fingerprint)) {}

  std::unique_ptr<Reader> reader(std::uint64_t seed) override {
    std::error_code ignored;  // Writing meets the same fault, and reports it.
    if (!std::filesystem::exists(path_, ignored)) return nullptr;
    return at_path(path_, [&] { return std::make_unique<FileReader>(path_, fingerprint(seed)); });
  }

  std::unique_ptr<Writer> writer(std::uint64_t seed) override {
    std::unique_ptr<NewFile> file = at_path(path_, [&] { return NewFile::begin(path_); });
    return file == nullptr
               ? nullptr
               : std::make_unique<FileWriter>(path_, std::move(file), fingerprint(seed));
  }

 private:
  std::uint64_t fingerprint(std::uint64_t seed) {
    std::call_once(found_, [&] { fingerprint_ = find_fingerprint_(); });
    return split_mix(fingerprint_, seed);
  }

  const std::string path_;
  const std::function<std::uint64_t()> find_fingerprint_;
  std::once_flag found_;
  std::uint64_t fingerprint_ = 0;
};

}  // namespace

std::unique_ptr<CacheStore> file_store(const std::filesystem::path& path,
                                       std::function<std::uint64_t()> fingerprint) {
  std::error_code ignored;
  require(path.has_filename() && !std::filesystem::is_directory(path, ignored), "cache",
          absl::StrCat("\"", path.string(), "\" is a folder; give the name of a file in it"));
  return std::make_unique<FileStore>(std::filesystem::absolute(path), std::move(fingerprint));
}

}  // namespace headrace::internal

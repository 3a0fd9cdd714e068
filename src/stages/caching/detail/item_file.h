// The file that caches and saved datasets keep their items in. docs/compatibility.md lays it out.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/item.h"
#include "storage/file.h"

namespace headrace::internal {

// Errors leave out the path.
class ItemFileReader {
 public:
  // `remedy` ends the error for a damaged file.
  ItemFileReader(const std::string& path, const char* remedy,
                 const std::optional<FileVersion>& expected = {});

  const FileVersion& version() const { return file_.version(); }
  std::uint64_t format() const { return format_; }
  std::uint64_t salt() const { return salt_; }
  std::int64_t size() const { return count_; }

  // Requires format 2. It lasts until the next call.
  std::string_view manifest();

  // Indices must ascend, until rewind().
  void read(std::int64_t index, Item& out);
  void rewind();

 private:
  void expect(bool sound) const;

  // The file has them. They last until the next call.
  std::string_view bytes_at(std::int64_t offset, std::size_t count);

  File file_;
  const char* remedy_;
  std::int64_t end_;  // Where the footer starts.
  std::uint64_t format_ = 0;
  std::uint64_t salt_ = 0;
  std::int64_t count_ = 0;
  std::int64_t index_ = 0;  // Of the record at offset_.
  std::int64_t offset_;
  std::string buffer_;
  std::int64_t buffered_at_ = 0;
};

// Unless it commits, it leaves nothing behind. Errors leave out the path.
class ItemFileWriter {
 public:
  ItemFileWriter(std::unique_ptr<WritableFile> file, std::uint64_t salt);

  void add(const Item& item);
  void commit(std::string_view manifest);

 private:
  void flush();

  std::unique_ptr<WritableFile> file_;
  std::uint64_t salt_;
  WireWriter record_;
  WireWriter buffer_;
  std::int64_t count_ = 0;
  std::int64_t written_ = 0;
};

}  // namespace headrace::internal

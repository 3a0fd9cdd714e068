// Where files are. Every reader, cache and writer reaches its files through a FileSystem. A path
// such as "store://a/b" goes to the one that is registered for "store", and any other to the local
// disk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace headrace {

// What tells one state of a file from another, short of reading it. A dataset notes each file's
// version once, and fails if the file is ever found with another.
struct FileVersion {
  std::int64_t size = -1;     // -1 for anything but a regular file.
  std::int64_t modified = 0;  // A time in nanoseconds, or any number that changes with each write.

  // Whether the file was so new that a replacement could share its time, as some file systems count
  // in whole seconds. Only then does the inode count, since mounted stores reuse inodes.
  bool recent = false;
  std::uint64_t inode = 0;

  bool operator==(const FileVersion& other) const {
    return size == other.size && modified == other.modified;
  }
};

struct FileStatus {
  enum class Kind : std::uint8_t { kMissing, kFile, kFolder, kOther };

  Kind kind = Kind::kMissing;
  FileVersion version{};
  std::uint64_t folder_id = 0;  // The same for each link to one folder, or 0 if there are no links.
};

struct FolderEntry {
  std::string name;
  bool is_folder = false;
  FileVersion version{};  // A file's, if the listing tells it. That saves a call of status().
};

// An open file. Every method must be thread-safe.
class ReadableFile {
 public:
  explicit ReadableFile(const FileVersion& version) : opened_version_(version) {}
  virtual ~ReadableFile() = default;

  const FileVersion& opened_version() const { return opened_version_; }

  // The version of what read() would give now. It is asked for after each read.
  virtual FileVersion version() const { return opened_version_; }

  // Reads from `offset` on, and returns how many bytes there were. 0 means the end of the file.
  virtual std::size_t read(std::int64_t offset, std::span<std::byte> out) const = 0;

  // The whole file, mapped into memory that outlives this object. Null, by default, has the file
  // read.
  virtual std::shared_ptr<const char> map() const { return nullptr; }

 private:
  FileVersion opened_version_;
};

// A file that appears at its path whole, on commit(), or not at all. For one thread at a time.
class WritableFile {
 public:
  virtual ~WritableFile() = default;

  virtual void append(std::string_view bytes) = 0;
  virtual void commit() = 0;
};

// Every method must be thread-safe, and gets whole paths, with their scheme. A failure is an Error
// that leaves out the path, which Headrace adds.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  // A path with nothing at it is no failure here.
  virtual FileStatus status(const std::string& path) const = 0;

  // In any order. The path may end in a slash. Throws Code::kNotFound if there is no such folder.
  virtual std::vector<FolderEntry> list(const std::string& folder) const = 0;

  virtual std::unique_ptr<ReadableFile> open(const std::string& path) const = 0;

  // The same for a file that has been seen with that version, which may save asking for it. The
  // caller compares the versions.
  virtual std::unique_ptr<ReadableFile> reopen(const std::string& path,
                                               const FileVersion& /*seen*/) const {
    return open(path);
  }

  // Whether each call waits for a network. Headrace then makes many at once, and reads in ranges
  // what it would otherwise map.
  virtual bool is_remote() const { return false; }

  // Makes any folders on the way. May return null if others are already writing this path.
  virtual std::unique_ptr<WritableFile> create(const std::string& path) = 0;
};

// Sends the paths that start with `scheme` and "://" to `file_system`, in place of any earlier one.
// With null, such paths are errors again. Thread-safe.
void register_file_system(const std::string& scheme, std::shared_ptr<FileSystem> file_system);

}  // namespace headrace
#pragma GCC visibility pop

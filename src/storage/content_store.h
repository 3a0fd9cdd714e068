// Small entries on disk that any number of processes share, with no lock and no daemon.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace headrace::internal {

// A map from the hash of some contents to what has been worked out from them. It is two files:
// entries are appended to one, and the other is a hash table of their offsets. An entry counts only
// if its key and its checksum are right. So a race, a kill, a full disk or any other damage can
// lose an entry, but cannot change one. Thread-safe, and safe in a forked child.
//
// The files are read with pread. A mapping would raise SIGBUS when a disk is full or a file is cut.
class ContentStore {
 public:
  using Key = std::array<std::uint64_t, 2>;

  // Opens or makes the files in `folder`, for reading alone if they cannot be written. Throws if
  // that fails too. The entries may take up to `max_bytes`.
  ContentStore(const std::string& folder, std::int64_t max_bytes);

  // Whether its files have been deleted, so that other processes no longer find them.
  bool is_deleted() const;

  // Returns whether there is an entry of just this size. If not, `value` is left as it was.
  bool get(const Key& key, std::span<std::byte> value) const;

  // Returns false if there is no room, or the files cannot be written.
  bool put(const Key& key, std::span<const std::byte> value) const;

 private:
  class StoreFile {
   public:
    StoreFile(const std::string& path, int flags);
    StoreFile(const StoreFile&) = delete;
    StoreFile& operator=(const StoreFile&) = delete;
    ~StoreFile();

    int descriptor() const { return descriptor_; }
    std::int64_t size() const;

    // What cannot be read is left as it was.
    void read(std::int64_t offset, std::span<std::byte> out) const;

   private:
    int descriptor_;
  };

  // Returns where the entry has landed, or -1.
  std::int64_t append(const std::string& entry) const;

  StoreFile entries_;
  StoreFile slots_;
  std::int64_t max_bytes_;
};

}  // namespace headrace::internal

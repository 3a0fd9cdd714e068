#include "storage/content_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string_view>

#include "core/errors.h"
#include "core/random.h"

namespace headrace::internal {
namespace {

// An entry is its key, its value, and a checksum of both.
constexpr std::size_t kOverhead = sizeof(ContentStore::Key) + sizeof(std::uint64_t);

// A slot is 0, or else a part of a key, above one more than the offset of that key's entry.
constexpr int kOffsetBits = 40;
using Bucket = std::array<std::uint64_t, 16>;

// The table grows by levels, of which each has eight times the buckets of the one before. A key
// goes in the first level where its bucket has room, so a small dataset makes a small file.
constexpr int kLevels = 5;
constexpr std::uint64_t kFirstLevelBuckets = 1 << 12;

std::int64_t bucket_offset(const ContentStore::Key& key, int level) {
  const std::uint64_t buckets = kFirstLevelBuckets << (3 * level);
  const std::uint64_t before = (buckets - kFirstLevelBuckets) / 7;
  return static_cast<std::int64_t>((before + scale_to(split_mix(key[0], level), buckets)) *
                                   sizeof(Bucket));
}

bool is_for(const ContentStore::Key& key, std::uint64_t slot) {
  return slot != 0 && slot >> kOffsetBits == key[1] >> kOffsetBits;
}

std::int64_t offset_in(std::uint64_t slot) {
  return static_cast<std::int64_t>(slot % (std::uint64_t{1} << kOffsetBits)) - 1;
}

std::string entry_of(const ContentStore::Key& key, std::span<const std::byte> value) {
  std::string entry(reinterpret_cast<const char*>(key.data()), sizeof(key));
  entry.append(reinterpret_cast<const char*>(value.data()), value.size());
  const std::uint64_t checksum = bulk_hash(entry);
  return entry.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
}

}  // namespace

ContentStore::StoreFile::StoreFile(const std::string& path, int flags)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | flags, 0666)) {
  const int error = errno;
  if (descriptor_ < 0) descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_system(error, "cannot use the cache folder");
}

ContentStore::StoreFile::~StoreFile() { close(descriptor_); }

std::int64_t ContentStore::StoreFile::size() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
}

void ContentStore::StoreFile::read(std::int64_t offset, std::span<std::byte> out) const {
  [[maybe_unused]] const ssize_t count = pread(descriptor_, out.data(), out.size(), offset);
}

ContentStore::ContentStore(const std::string& folder, std::int64_t max_bytes)
    : entries_(folder + "/index-1.entries", O_APPEND),
      slots_(folder + "/index-1.slots", 0),
      max_bytes_(std::min(max_bytes, std::int64_t{1} << (kOffsetBits - 1))) {}

bool ContentStore::is_deleted() const {
  struct stat status{};
  return fstat(entries_.descriptor(), &status) != 0 || status.st_nlink == 0;
}

bool ContentStore::get(const Key& key, std::span<std::byte> value) const {
  for (int level = 0; level < kLevels; ++level) {
    Bucket bucket{};
    slots_.read(bucket_offset(key, level), std::as_writable_bytes(std::span(bucket)));
    for (const std::uint64_t slot : bucket) {
      if (!is_for(key, slot)) continue;
      std::string entry(kOverhead + value.size(), '\0');
      const std::span<std::byte> bytes = std::as_writable_bytes(std::span(entry));
      entries_.read(offset_in(slot), bytes);
      const std::span<const std::byte> stored =
          bytes.subspan(sizeof(ContentStore::Key), value.size());
      if (entry != entry_of(key, stored)) continue;
      std::ranges::copy(stored, value.begin());
      return true;
    }
    if (std::ranges::count(bucket, 0) > 0) break;
  }
  return false;
}

bool ContentStore::put(const Key& key, std::span<const std::byte> value) const {
  for (int level = 0; level < kLevels; ++level) {
    Bucket bucket{};
    const std::int64_t place = bucket_offset(key, level);
    slots_.read(place, std::as_writable_bytes(std::span(bucket)));
    // If the key has a slot already, its entry is damaged.
    const auto chosen = std::ranges::find_if(
        bucket, [&](std::uint64_t slot) { return slot == 0 || is_for(key, slot); });
    if (chosen == bucket.end()) continue;
    const std::int64_t offset = append(entry_of(key, value));
    if (offset < 0) return false;
    const std::uint64_t slot = (key[1] >> kOffsetBits << kOffsetBits) + offset + 1;
    return pwrite(slots_.descriptor(), &slot, sizeof(slot),
                  place + (chosen - bucket.begin()) * std::int64_t{sizeof(slot)}) == sizeof(slot);
  }
  return false;
}

// Threads and forked children share the descriptor's position, so that cannot tell the offset.
std::int64_t ContentStore::append(const std::string& entry) const {
  const std::int64_t before = entries_.size();
  if (before + std::ssize(entry) > max_bytes_ ||
      write(entries_.descriptor(), entry.data(), entry.size()) != std::ssize(entry))
    return -1;
  const std::int64_t added = entries_.size() - before;
  if (added == std::ssize(entry)) return before;
  std::string with_others(std::clamp<std::int64_t>(added, 0, 16 << 20), '\0');
  entries_.read(before, std::as_writable_bytes(std::span(with_others)));
  const std::size_t found = with_others.find(entry);
  return found != std::string::npos ? before + static_cast<std::int64_t>(found) : -1;
}

}  // namespace headrace::internal

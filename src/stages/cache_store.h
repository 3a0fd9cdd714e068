// Where a cache keeps its pass.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

#include "runtime/item.h"

namespace headrace::internal {

// Holds nothing, or a whole pass for each seed. Thread-safe. It outlives its readers and writers.
class CacheStore {
 public:
  class Reader {
   public:
    virtual ~Reader() = default;
    virtual std::int64_t size() const = 0;

    // Indices must ascend.
    virtual void read(std::int64_t index, Item& out) = 0;
  };

  // Unless it commits, it leaves nothing behind.
  class Writer {
   public:
    virtual ~Writer() = default;
    virtual void add(const Item& item) = 0;
    virtual void commit() = 0;
  };

  virtual ~CacheStore() = default;

  // The bytes of elements that it has in memory, with those of unfinished passes.
  virtual std::int64_t memory() const { return 0; }

  // Null if there is no whole pass yet.
  virtual std::unique_ptr<Reader> reader(std::uint64_t seed) = 0;

  // Null if others are already writing it.
  virtual std::unique_ptr<Writer> writer(std::uint64_t seed) = 0;
};

std::unique_ptr<CacheStore> memory_store();

// The file's format is in docs/compatibility.md. `fingerprint` is called at most once.
std::unique_ptr<CacheStore> file_store(const std::filesystem::path& path,
                                       std::function<std::uint64_t()> fingerprint);

}  // namespace headrace::internal

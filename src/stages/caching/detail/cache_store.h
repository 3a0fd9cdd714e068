// Where a cache keeps its pass.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/node.h"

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

    // Where the files that go into the pass are to be noted, or null if that is of no use.
    virtual std::shared_ptr<FileLog> file_log() const { return nullptr; }
  };

  virtual ~CacheStore() = default;

  // The bytes of elements that it has in memory, with those of unfinished passes.
  virtual std::int64_t memory() const { return 0; }

  // Null if there is no whole pass yet. To check a stored pass, it may open `input` in `context`.
  virtual std::unique_ptr<Reader> reader(const NodePtr& input, const Context& context) = 0;

  // Null if others are already writing it.
  virtual std::unique_ptr<Writer> writer(const Context& context) = 0;
};

// What a binding knows of a function before a cache, beyond what the graph does.
struct FunctionDigest {
  std::string name;
  std::string dialect;  // Such as a version of Python. Only digests of one dialect compare.
  std::string digest;
};

// All that a stored pass must match.
struct CacheSubject {
  NodePtr written;
  std::vector<FunctionDigest> functions;
  std::optional<std::string> version;
};

std::unique_ptr<CacheStore> memory_store();

// The file's format is in docs/compatibility.md.
std::unique_ptr<CacheStore> file_store(const std::filesystem::path& path, CacheSubject subject);

// Dataset::cache, with what is known of the functions before it.
Dataset cached(const Dataset& input, const std::filesystem::path& path, const CacheOptions& options,
               std::vector<FunctionDigest> functions);

// The same for Dataset::snapshot.
Dataset snapshotted(const Dataset& input, const std::filesystem::path& folder,
                    const CacheOptions& options, std::vector<FunctionDigest> functions);

}  // namespace headrace::internal

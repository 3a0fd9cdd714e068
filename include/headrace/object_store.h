// The short way to add remote storage: say how to make one request. Headrace adds retries,
// cancelling, the cache folder and the figures in explain().
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/file_system.h"

#pragma GCC visibility push(default)
namespace headrace {

// Every method must be thread-safe, and gets whole URLs. Each call runs on a thread of its own,
// which Headrace stops waiting for when an iterator is closed. A failure is an Error. One with
// Code::kUnavailable is tried again.
class ObjectStore {
 public:
  // Takes the reply to get(). Each method returns false once no more is wanted.
  class Receiver {
   public:
    // Comes first. `version` is that of the object which this reply is from. `is_whole` says that
    // the server has ignored the range, and sends the object from its start.
    virtual bool begin(const FileVersion& version, bool is_whole) = 0;
    virtual bool append(std::string_view bytes) = 0;

    // For a store that can give up a request while nothing arrives.
    virtual bool is_wanted() const = 0;

   protected:
    ~Receiver() = default;
  };

  virtual ~ObjectStore() = default;

  // As in FileSystem.
  virtual FileStatus status(const std::string& url) const = 0;
  virtual std::vector<FolderEntry> list(const std::string& folder) const = 0;

  // Sends `size` bytes from `offset` on, or as many of them as the object has.
  virtual void get(const std::string& url, std::int64_t offset, std::int64_t size,
                   Receiver& receiver) const = 0;

  // Uploads a local file, which must appear whole or not at all.
  virtual void put(const std::string& url, const std::filesystem::path& file) = 0;
};

// The version of an object of that size, whose `tag` is an ETag or a time. With an empty tag, only
// a change of size is noticed, and the cache folder keeps none of the object.
FileVersion object_version(std::int64_t size, std::string_view tag);

// For register_file_system().
std::shared_ptr<FileSystem> remote_file_system(std::shared_ptr<ObjectStore> store);

}  // namespace headrace
#pragma GCC visibility pop

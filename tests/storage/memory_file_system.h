// A FileSystem whose files are strings in a map.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "headrace/headrace.h"

namespace headrace::testing {

// As in an object store, a folder is only the start of some paths. Open files see later writes.
class MemoryFileSystem final : public FileSystem {
 public:
  FileStatus status(const std::string& path) const override {
    const std::scoped_lock lock(mutex_);
    if (const auto file = files_.find(path); file != files_.end())
      return {FileStatus::Kind::kFile, file->second.version};
    const auto within = files_.lower_bound(with_slash(path));
    const bool is_folder = within != files_.end() && within->first.starts_with(with_slash(path));
    return {is_folder ? FileStatus::Kind::kFolder : FileStatus::Kind::kMissing};
  }

  std::vector<FolderEntry> list(const std::string& folder) const override {
    const std::string start = with_slash(folder);
    std::vector<FolderEntry> entries;
    const std::scoped_lock lock(mutex_);
    for (auto file = files_.lower_bound(start);
         file != files_.end() && file->first.starts_with(start); ++file) {
      const std::string rest = file->first.substr(start.size());
      const std::string name = rest.substr(0, rest.find('/'));
      if (entries.empty() || entries.back().name != name) entries.push_back({name, name != rest});
    }
    if (entries.empty()) throw Error(Code::kNotFound, "there is no such folder");
    return entries;
  }

  std::unique_ptr<ReadableFile> open(const std::string& path) const override {
    if (status(path).kind != FileStatus::Kind::kFile)
      throw Error(Code::kNotFound, "there is no such file");
    return std::make_unique<Reader>(*this, path);
  }

  std::unique_ptr<WritableFile> create(const std::string& path) override {
    return std::make_unique<Writer>(*this, path);
  }

 private:
  struct Stored {
    std::string bytes;
    FileVersion version;
  };

  class Reader final : public ReadableFile {
   public:
    Reader(const MemoryFileSystem& owner, const std::string& path)
        : ReadableFile(owner.status(path).version), owner_(owner), path_(path) {}

    FileVersion version() const override { return owner_.status(path_).version; }

    std::size_t read(std::int64_t offset, std::span<std::byte> out) const override {
      const std::scoped_lock lock(owner_.mutex_);
      const std::string& bytes = owner_.files_.at(path_).bytes;
      return bytes.copy(reinterpret_cast<char*>(out.data()), out.size(),
                        std::min<std::size_t>(offset, bytes.size()));
    }

   private:
    const MemoryFileSystem& owner_;
    std::string path_;
  };

  class Writer final : public WritableFile {
   public:
    Writer(MemoryFileSystem& owner, std::string path) : owner_(owner), path_(std::move(path)) {}

    void append(std::string_view bytes) override { bytes_ += bytes; }

    void commit() override {
      const std::scoped_lock lock(owner_.mutex_);
      owner_.files_[path_] = {bytes_, {.size = std::ssize(bytes_), .modified = ++owner_.writes_}};
    }

   private:
    MemoryFileSystem& owner_;
    std::string path_;
    std::string bytes_;
  };

  static std::string with_slash(const std::string& path) {
    return path.ends_with('/') ? path : path + "/";
  }

  mutable std::mutex mutex_;
  std::map<std::string, Stored> files_;
  std::int64_t writes_ = 0;
};

}  // namespace headrace::testing

// An ObjectStore whose objects are the files of a FileSystem.
#pragma once

#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "headrace/headrace.h"

namespace headrace::testing {

class StoreOfFiles final : public ObjectStore {
 public:
  explicit StoreOfFiles(std::shared_ptr<FileSystem> files) : files_(std::move(files)) {}

  FileStatus status(const std::string& url) const override { return files_->status(url); }
  std::vector<FolderEntry> list(const std::string& url) const override { return files_->list(url); }

  void get(const std::string& url, std::int64_t offset, std::int64_t size,
           Receiver& receiver) const override {
    const std::unique_ptr<ReadableFile> file = files_->open(url);
    std::string bytes(size, 0);
    bytes.resize(file->read(offset, std::as_writable_bytes(std::span(bytes))));
    if (receiver.begin(file->version(), /*is_whole=*/false)) receiver.append(bytes);
  }

  void put(const std::string& url, const std::filesystem::path& local) override {
    const std::unique_ptr<WritableFile> file = files_->create(url);
    file->append((std::ostringstream() << std::ifstream(local).rdbuf()).str());
    file->commit();
  }

 private:
  std::shared_ptr<FileSystem> files_;
};

}  // namespace headrace::testing

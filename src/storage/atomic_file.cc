#include "storage/atomic_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "core/errors.h"

namespace headrace::internal {
namespace {

constexpr const char* kSuffixes[] = {".partial1", ".partial2"};

class AtomicFile final : public WritableFile {
 public:
  AtomicFile(std::string path, std::string partial)
      : path_(std::move(path)),
        partial_(std::move(partial)),
        descriptor_(open(partial_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                         0666)) {
    if (descriptor_ < 0) fail_system(errno, "cannot make the file");
  }

  AtomicFile(const AtomicFile&) = delete;

  ~AtomicFile() override {
    if (owns_partial_) unlink(partial_.c_str());
    close(descriptor_);
  }

  // Returns false if another writer has the partial file.
  bool claim() {
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) fail_system(errno, "cannot lock the file");
      return false;
    }
    // The last holder of the lock may have renamed or removed the file since it was opened here.
    struct stat opened{};
    struct stat named{};
    owns_partial_ = fstat(descriptor_, &opened) == 0 && stat(partial_.c_str(), &named) == 0 &&
                    opened.st_ino == named.st_ino;
    if (owns_partial_ && ftruncate(descriptor_, 0) != 0)
      fail_system(errno, "cannot write the file");
    return owns_partial_;
  }

  void append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) fail_system(errno, "cannot write the file");
      bytes.remove_prefix(count);
    }
  }

  // Waits for the disk, and moves the file to its path.
  void commit() override {
    if (fsync(descriptor_) != 0 || std::rename(partial_.c_str(), path_.c_str()) != 0) {
      fail_system(errno, "cannot write the file");
    }
    owns_partial_ = false;
  }

 private:
  std::string path_;
  std::string partial_;
  int descriptor_;
  bool owns_partial_ = false;
};

}  // namespace

bool is_partial_file(const std::string& path) {
  return std::ranges::any_of(kSuffixes, [&](const char* suffix) { return path.ends_with(suffix); });
}

std::unique_ptr<WritableFile> begin_atomic_file(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path(), error);
  if (error) fail_system(error.value(), "cannot make the folder");
  // The second lets an epoch be written while an iterator that was left early still has the first.
  for (const char* suffix : kSuffixes) {
    auto file = std::make_unique<AtomicFile>(path, path + suffix);
    if (file->claim()) return file;
  }
  return nullptr;
}

}  // namespace headrace::internal

#include "core/new_file.h"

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

constexpr const char* kSuffixes[] = {".partial1", ".partial2"};

bool NewFile::is_partial(const std::string& path) {
  return std::ranges::any_of(kSuffixes, [&](const char* suffix) { return path.ends_with(suffix); });
}

std::unique_ptr<NewFile> NewFile::begin(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path(), error);
  if (error) fail_system(error.value(), "cannot make the folder");
  // The second lets an epoch be written while an iterator that was left early still has the first.
  for (const char* suffix : kSuffixes) {
    std::unique_ptr<NewFile> file(new NewFile(path, path + suffix));
    if (file->claim()) return file;
  }
  return nullptr;
}

NewFile::NewFile(std::string path, std::string partial)
    : path_(std::move(path)),
      partial_(std::move(partial)),
      descriptor_(
          open(partial_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666)) {
  if (descriptor_ < 0) fail_system(errno, "cannot make the file");
}

NewFile::~NewFile() {
  if (owns_partial_) unlink(partial_.c_str());
  close(descriptor_);
}

bool NewFile::claim() {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_system(errno, "cannot lock the file");
    return false;
  }
  // The last holder of the lock may have renamed or removed the file since it was opened here.
  struct stat opened{};
  struct stat named{};
  owns_partial_ = fstat(descriptor_, &opened) == 0 && stat(partial_.c_str(), &named) == 0 &&
                  opened.st_ino == named.st_ino;
  if (owns_partial_ && ftruncate(descriptor_, 0) != 0) fail_system(errno, "cannot write the file");
  return owns_partial_;
}

void NewFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_system(errno, "cannot write the file");
    bytes.remove_prefix(count);
  }
}

void NewFile::commit() {
  if (fsync(descriptor_) != 0 || std::rename(partial_.c_str(), path_.c_str()) != 0) {
    fail_system(errno, "cannot write the file");
  }
  owns_partial_ = false;
}

}  // namespace headrace::internal

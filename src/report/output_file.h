#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/errors.h"
#include "core/new_file.h"

namespace headrace::report {

// A file that is claimed before the work starts, so that a bad path wastes none. With an empty
// path, it does nothing.
class OutputFile {
 public:
  explicit OutputFile(std::string path) : path_(std::move(path)) {
    if (path_.empty()) return;
    internal::in_stage(path_, [&] {
      if (path_.ends_with('/') ||
          (std::filesystem::exists(path_) && !std::filesystem::is_regular_file(path_)))
        internal::fail(Code::kInvalidArgument, "this is not a regular file");
      file_ = internal::NewFile::begin(path_);
      if (file_ == nullptr) internal::fail(Code::kUnavailable, "other processes are writing it");
    });
  }

  void write(std::string_view contents) const {
    if (file_ == nullptr) return;
    internal::in_stage(path_, [&] {
      file_->append(contents);
      file_->commit();
    });
  }

 private:
  std::string path_;
  std::unique_ptr<internal::NewFile> file_;
};

}  // namespace headrace::report

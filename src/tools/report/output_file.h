// The files that --csv and --report write.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/errors.h"
#include "storage/file.h"
#include "storage/paths.h"

namespace headrace::report {

// A file that is claimed before the work starts, so that a bad path wastes none. With an empty
// path, it does nothing.
class OutputFile {
 public:
  // It replaces only a file that is empty, or has `mark` near its start, as its own output does.
  OutputFile(std::string path, std::string_view mark) : path_(std::move(path)) {
    if (path_.empty()) return;
    internal::in_stage(path_, [&] {
      const FileStatus::Kind kind = internal::status_of(path_).kind;
      const bool exists = kind != FileStatus::Kind::kMissing;
      if (path_.ends_with('/') || (exists && kind != FileStatus::Kind::kFile))
        internal::fail(Code::kInvalidArgument, "this is not a regular file");
      if (exists && !is_replaceable(mark))
        internal::fail(Code::kFailedPrecondition,
                       "this file is not an earlier output of the same kind, so it is left as it "
                       "is; delete it, or choose another path");
      file_ = internal::create_file(path_);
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
  bool is_replaceable(std::string_view mark) const {
    const internal::File file(path_);
    std::string head(std::min<std::int64_t>(file.size(), 1024), 0);
    file.read(0, std::as_writable_bytes(std::span(head)));
    return head.empty() || head.find(mark) != std::string::npos;
  }

  std::string path_;
  std::unique_ptr<WritableFile> file_;
};

}  // namespace headrace::report

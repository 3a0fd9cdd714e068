// The files of this machine, and of whatever it has mounted.
#pragma once

#include <memory>
#include <string>

#include "headrace/file_system.h"

namespace headrace::internal {

const std::shared_ptr<FileSystem>& local_file_system();

// If a file has only just been written, this waits a few milliseconds for the clock of the file
// system to move on, so that any later write changes the version.
void await_next_tick(const FileVersion& version);

}  // namespace headrace::internal

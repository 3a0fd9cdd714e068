// What the trainer uses of text::wordpiece.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "headrace/text.h"

namespace headrace::internal {

// The tokens of a vocabulary file, by id.
std::vector<std::string> read_vocabulary(const std::filesystem::path& path);

// text::wordpiece, for a vocabulary in memory.
Op wordpiece_of(const std::vector<std::string>& tokens, const text::WordPieceOptions& options);

}  // namespace headrace::internal

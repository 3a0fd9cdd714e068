// Text in other encodings than UTF-8.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/records/unpacking/contents.h"

namespace headrace::internal {

// The system's name for an encoding as a user spells it, or nothing for UTF-8. Throws if there is
// no such encoding.
std::string iconv_name(const std::string& encoding);

// `contents` converted from the encoding with that name, which may be empty.
std::unique_ptr<Contents> as_utf8(std::unique_ptr<Contents> contents, const std::string& name);

// is_utf8(), for whole chunks of a file.
bool is_bulk_utf8(std::string_view bytes);

// Throws an Error that advises `encoding`, unless `text` from a file is UTF-8.
void check_text(std::string_view text);

}  // namespace headrace::internal

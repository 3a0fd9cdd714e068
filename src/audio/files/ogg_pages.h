// Checks the pages of an Ogg file. libogg passes over a damaged one without a word.
#pragma once

#include <string_view>

namespace headrace::audio {

// Throws unless `file` has one stream, whose pages are all there, whole and sound.
void check_ogg_pages(std::string_view file);

}  // namespace headrace::audio

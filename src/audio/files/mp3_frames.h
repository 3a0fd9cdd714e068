// Counts the frames of an MP3 file, whose headers need not say how long it is.
#pragma once

#include <string_view>

#include "audio/files/container.h"

namespace headrace::audio {

bool starts_mp3(std::string_view stream);

// Requires starts_mp3(stream). Throws if a frame is cut short, or if any would be left out.
Survey survey_mp3(std::string_view stream);

}  // namespace headrace::audio

// Counts the frames of an MP3 file, whose headers need not say how long it is.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "audio/files/container.h"

namespace headrace::audio {

bool starts_mp3(std::string_view stream);

// Where the first run of frames starts, if there is one.
std::optional<std::size_t> find_mp3_frames(std::string_view bytes);

// Requires starts_mp3(stream). Throws if a frame is cut short, or if any would be left out.
Survey survey_mp3(std::string_view stream);

}  // namespace headrace::audio

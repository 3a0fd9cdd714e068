// What `headrace inspect` prints for an audio file.
#pragma once

#include <string>

#include "tools/inspect/open.h"

namespace headrace::inspect {

// By the settings, or else by the file's contents or name.
bool is_audio(const std::string& path, const Settings& settings);

// A line with its format, rate, channels and length. Throws unless all of the file decodes.
std::string audio_report(const std::string& path);

}  // namespace headrace::inspect

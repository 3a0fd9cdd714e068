// Signals and audio files for tests.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace headrace::testing {

enum class SoundFormat : std::uint8_t { kWav, kFlac, kMp3, kVorbis, kOpus };

constexpr SoundFormat kSoundFormats[] = {SoundFormat::kWav, SoundFormat::kFlac, SoundFormat::kMp3,
                                         SoundFormat::kVorbis, SoundFormat::kOpus};

// A sine wave of amplitude 1/2.
std::vector<float> tone(double hertz, int rate, int length);

// Values that 16 bits hold exactly.
std::vector<float> hiss(int length);

// A lossless file has 16 bits. `values` has the channels interleaved.
std::string sound_file(SoundFormat format, const std::vector<float>& values, int rate,
                       int channels = 1);

}  // namespace headrace::testing

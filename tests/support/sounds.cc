#include "tests/support/sounds.h"

#include <sndfile.h>

#include <cmath>
#include <fstream>
#include <numbers>
#include <sstream>

#include "tests/support/helpers.h"

namespace headrace::testing {

std::vector<float> tone(double hertz, int rate, int length) {
  std::vector<float> values(length);
  for (int i = 0; i < length; ++i)
    values[i] = static_cast<float>(std::sin(2 * std::numbers::pi * hertz * i / rate) / 2);
  return values;
}

std::vector<float> hiss(int length) {
  Rng rng(length);
  std::vector<float> values(length);
  for (float& value : values) value = static_cast<float>(rng.integer(-8192, 8192)) / 32768;
  return values;
}

std::string sound_file(SoundFormat format, const std::vector<float>& values, int rate,
                       int channels) {
  constexpr int kFormats[] = {SF_FORMAT_WAV | SF_FORMAT_PCM_16, SF_FORMAT_FLAC | SF_FORMAT_PCM_16,
                              SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III,
                              SF_FORMAT_OGG | SF_FORMAT_VORBIS, SF_FORMAT_OGG | SF_FORMAT_OPUS};
  const TempDir folder;
  const std::string path = folder.path() / "sound";
  SF_INFO info{
      .samplerate = rate, .channels = channels, .format = kFormats[static_cast<int>(format)]};
  SNDFILE* file = sf_open(path.c_str(), SFM_WRITE, &info);
  if (file == nullptr) throw std::runtime_error(sf_strerror(nullptr));
  std::vector<std::int16_t> levels;
  levels.reserve(values.size());
  for (const float value : values)
    levels.push_back(static_cast<std::int16_t>(std::lround(value * 32768)));
  if (format == SoundFormat::kWav || format == SoundFormat::kFlac) {
    sf_write_short(file, levels.data(), std::ssize(levels));
  } else {
    sf_write_float(file, values.data(), std::ssize(values));
  }
  sf_close(file);
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

}  // namespace headrace::testing

#include "audio/files/sound_file.h"

#include <algorithm>
#include <array>

#include "audio/checks.h"
#include "headrace/audio.h"

namespace headrace::audio {
namespace {

// Each starts with a mark, and the header of a block of 34 bytes that may be its last.
bool has_another_flac(std::string_view stream) {
  using namespace std::string_view_literals;
  return stream.find("fLaC\0\0\0\x22"sv, 1) < stream.size() ||
         stream.find("fLaC\x80\0\0\x22"sv, 1) < stream.size();
}

}  // namespace

SF_VIRTUAL_IO SoundFile::stream_functions() {
  return {.get_filelen = [](void* stream) { return static_cast<Stream*>(stream)->size; },
          .seek =
              [](sf_count_t offset, int whence, void* data) {
                Stream& stream = *static_cast<Stream*>(data);
                const sf_count_t later_origin = whence == SEEK_CUR ? stream.position : stream.size;
                const sf_count_t origin = whence == SEEK_SET ? 0 : later_origin;
                return stream.position = origin + std::clamp(offset, -origin, stream.size - origin);
              },
          .read =
              [](void* out, sf_count_t count, void* data) {
                Stream& stream = *static_cast<Stream*>(data);
                count = std::clamp<sf_count_t>(count, 0, stream.size - stream.position);
                const std::size_t start =
                    std::min<std::size_t>(stream.position, stream.bytes.size());
                const std::span bytes(static_cast<char*>(out), count);
                std::ranges::fill(bytes.subspan(stream.bytes.copy(bytes.data(), count, start)), 0);
                stream.position += count;
                return count;
              },
          .write = nullptr,
          .tell = [](void* stream) { return static_cast<Stream*>(stream)->position; }};
}

SoundFile::SoundFile(std::string_view bytes)
    : survey_(survey(bytes)),
      stream_{survey_.stream,
              survey_.unstated ? survey_.unstated->bytes : std::ssize(survey_.stream)} {
  SF_VIRTUAL_IO functions = stream_functions();
  file_.reset(sf_open_virtual(&functions, SFM_READ, &info_, &stream_));
  // libsndfile keeps the cause in one variable for all threads, so it may be another file's.
  if (file_ == nullptr) {
    refuse(Code::kDataLoss, "the ", format(),
           " file has a truncated or damaged header, or an encoding that is not decoded");
  }
  // libsndfile would only guess its length, and stop there.
  if (survey_.container == Container::kWav &&
      (info_.format & SF_FORMAT_SUBMASK) == SF_FORMAT_MPEG_LAYER_III)
    refuse(Code::kInvalidArgument, "this is MP3 within a WAV file; store it as an MP3 file");
}

std::string SoundFile::format() const {
  const int encoding = info_.format & SF_FORMAT_SUBMASK;
  if (encoding == SF_FORMAT_VORBIS) return "Vorbis";
  if (encoding == SF_FORMAT_OPUS) return "Opus";
  constexpr const char* kContainers[] = {"WAV", "FLAC", "MP3", "Ogg"};
  return kContainers[static_cast<int>(survey_.container)];
}

std::optional<std::int64_t> SoundFile::stated_length() const {
  if (survey_.unstated) return survey_.unstated->samples;
  return info_.frames == SF_COUNT_MAX ? std::nullopt : std::optional<std::int64_t>(info_.frames);
}

void SoundFile::read_all(const Sink& sink) {
  constexpr std::int64_t kMp3Frame = 1152;  // By which an encoder's count may be over.
  const std::optional<std::int64_t> stated = stated_length();
  // Without this, Opus that starts at a later time than 0 comes out late by as much.
  if (format() == "Opus" && sf_seek(file_.get(), 0, SEEK_SET) != 0) fail_as_truncated();
  if (survey_.container == Container::kFlac && has_another_flac(survey_.stream))
    refuse(Code::kDataLoss, "the FLAC file is several files joined");
  const std::int64_t count = read(stated.value_or(SF_COUNT_MAX), sink);
  const bool may_be_over = survey_.container == Container::kMp3;
  if (count + (may_be_over ? kMp3Frame : 0) < stated.value_or(0)) fail_as_truncated();
  if (count == 0) refuse(Code::kDataLoss, "the ", format(), " file has no samples");
}

bool SoundFile::seeks_exactly() const {
  constexpr int kPlain[] = {SF_FORMAT_PCM_S8, SF_FORMAT_PCM_U8, SF_FORMAT_PCM_16,
                            SF_FORMAT_PCM_24, SF_FORMAT_PCM_32, SF_FORMAT_FLOAT,
                            SF_FORMAT_DOUBLE, SF_FORMAT_ULAW,   SF_FORMAT_ALAW};
  return stated_length() && std::ranges::count(kPlain, info_.format & SF_FORMAT_SUBMASK) > 0;
}

void SoundFile::read_part(std::int64_t begin, std::int64_t end, const Sink& sink) {
  if (sf_seek(file_.get(), begin, SEEK_SET) != begin || read(end - begin, sink) < end - begin)
    fail_as_truncated();
  // Finding the last sample decodes its frame, which shows that the header's length is true.
  const std::int64_t last = info_.frames - 1;
  if (sf_seek(file_.get(), last, SEEK_SET) != last) fail_as_truncated();
}

std::int64_t SoundFile::read(std::int64_t most, const Sink& sink) {
  std::array<float, 8192> values;  // NOLINT(*-member-init)
  std::int64_t count = 0;
  while (count < most) {
    const std::int64_t wanted = std::min(most - count, std::ssize(values) / channels());
    const std::int64_t got = sf_readf_float(file_.get(), values.data(), wanted);
    if (sf_error(file_.get()) != SF_ERR_NO_ERROR) fail_as_truncated();
    if (got <= 0) break;
    sink(std::span(values).first(got * channels()));
    count += got;
  }
  return count;
}

void SoundFile::fail_as_truncated() const {
  refuse(Code::kDataLoss, "the ", format(), " file is truncated or damaged");
}

FileInfo describe(std::string_view file) {
  SoundFile sound(file);
  FileInfo info{sound.format(), sound.sample_rate(), sound.channels()};
  sound.read_all(
      [&](std::span<const float> values) { info.samples += std::ssize(values) / info.channels; });
  return info;
}

}  // namespace headrace::audio

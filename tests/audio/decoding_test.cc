#include <numeric>

#include "tests/support/helpers.h"
#include "tests/support/sounds.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

Dataset sound_in(const std::string& bytes) { return Dataset::from_tensors(Tensor::scalar(bytes)); }

std::vector<float> heard(const std::string& bytes, const audio::DecodeOptions& options) {
  return vector_of<float>(first_of(sound_in(bytes).map(audio::decode(options))).tensor());
}

TEST(AudioDecode, GivesLosslessFilesExactlyWithTheirRate) {
  for (const SoundFormat format : {SoundFormat::kWav, SoundFormat::kFlac}) {
    const Element clip =
        first_of(sound_in(sound_file(format, hiss(20'000), 22'050)).map(audio::decode()));
    EXPECT_EQ(vector_of<float>(clip["samples"].tensor()), hiss(20'000));
    EXPECT_EQ(clip["sample_rate"].item<std::int64_t>(), 22'050);
  }
}

TEST(AudioDecode, KnowsEachFormatByItsContents) {
  const std::vector<float> wave = tone(440, 16'000, 16'000);
  const std::string tag("ID3\3\0\0\0\0\0\2ab", 12);
  Strings names;
  for (const SoundFormat format : kSoundFormats) {
    const std::string file = sound_file(format, wave, 16'000);
    EXPECT_TRUE(audio::starts_as_audio(file.substr(0, 12)));
    names.push_back(audio::describe(file).format);
    EXPECT_EQ(audio::describe(tag + file).samples, 16'000);
    // A lossy codec keeps most of the tone, whose energy is 2,000.
    const std::vector<float> found = heard(file, {16'000});
    ASSERT_EQ(found.size(), wave.size());
    EXPECT_NEAR(std::inner_product(wave.begin(), wave.end(), found.begin(), 0.0), 2000, 300);
  }
  EXPECT_THAT(names, ElementsAre("WAV", "FLAC", "MP3", "Vorbis", "Opus"));
}

TEST(AudioDecode, MixesAndRepeatsChannels) {
  const std::string stereo = sound_file(SoundFormat::kWav, {0.5, 0.25, 0, -0.5}, 8000, 2);
  EXPECT_THAT(heard(stereo, {8000}), ElementsAre(0.375, -0.25));
  EXPECT_THAT(heard(stereo, {8000, std::nullopt}), ElementsAre(0.5, 0.25, 0, -0.5));
  EXPECT_THAT(heard(sound_file(SoundFormat::kWav, {0.5, 0}, 8000), {8000, 2}),
              ElementsAre(0.5, 0.5, 0, 0));
  EXPECT_ERROR(heard(stereo, {8000, 3}), "2 channels cannot become 3");
}

TEST(AudioDecode, ResamplesAToneAndDropsOneThatIsTooHigh) {
  const auto middle = [](const std::vector<float>& all) {
    return std::vector(all.begin() + 500, all.end() - 500);
  };
  for (const int rate : {8000, 11'025, 44'100, 44'101, 48'000}) {
    const std::string file = sound_file(SoundFormat::kWav, tone(1000, rate, rate), rate);
    // 16 bits round each sample by up to 1.5e-5.
    EXPECT_THAT(middle(heard(file, {16'000})),
                Pointwise(FloatNear(1e-4F), middle(tone(1000, 16'000, 16'000))))
        << rate;
  }
  const std::string high = sound_file(SoundFormat::kWav, tone(9000, 48'000, 9000), 48'000);
  EXPECT_THAT(middle(heard(high, {16'000})), ::testing::Each(FloatNear(0, 1e-4F)));
}

TEST(AudioDecode, CropsToTheSameSamplesWhetherOrNotItDecodesAll) {
  const auto untouched = [](const Element& clip) { return clip; };
  for (const SoundFormat format : {SoundFormat::kWav, SoundFormat::kFlac, SoundFormat::kVorbis}) {
    const Dataset files = sound_in(sound_file(format, hiss(60'000), 44'100, 2)).repeat(4);
    for (const audio::DecodeOptions& options :
         {audio::DecodeOptions{}, {16'000}, {48'000, 2}, {22'050, std::nullopt}, {16'001}}) {
      const Dataset clips = files.map(audio::decode(options));
      const Strings crops = drain(clips.map(audio::random_crop(700)));
      EXPECT_EQ(crops, drain(clips.map(audio::random_crop(700)).with_options({.optimize = false})));
      EXPECT_EQ(crops, drain(clips.map(untouched).map(audio::random_crop(700))));
      EXPECT_NE(crops[0], crops[1]);
    }
  }
}

TEST(AudioDecode, LeavesTheRestOfAFileAloneWhenItCrops) {
  std::string file = sound_file(SoundFormat::kFlac, hiss(200'000), 16'000);
  file[file.size() / 20] ^= 1;
  const Dataset clips = sound_in(file).map(audio::decode({16'000}));
  EXPECT_ERROR(first_of(clips), "damaged");
  EXPECT_EQ(first_of(clips.map(audio::random_crop(100))).shape(), Shape{100});
}

TEST(AudioDecode, RefusesEveryTruncatedFile) {
  for (const SoundFormat format : kSoundFormats) {
    const std::string file = sound_file(format, hiss(48'000), 16'000);
    for (const std::size_t size : {std::size_t{20}, file.size() / 2, file.size() - 3}) {
      const Dataset clips = sound_in(file.substr(0, size)).map(audio::decode({16'000}));
      EXPECT_ERROR(first_of(clips), "truncated") << file.substr(0, 4) << size;
      EXPECT_ERROR(first_of(clips.map(audio::random_crop(10))), "truncated") << size;
    }
  }
}

TEST(AudioDecode, RefusesJoinedFilesRatherThanLoseTheSecond) {
  for (const SoundFormat format : kSoundFormats) {
    const std::string file = sound_file(format, hiss(16'000), 16'000);
    EXPECT_ERROR(audio::describe(file + file), "several");
  }
}

TEST(AudioDecode, RefusesWhatWouldPassForAShorterClip) {
  std::string ogg = sound_file(SoundFormat::kVorbis, hiss(48'000), 16'000);
  ogg[ogg.size() - 9] ^= 1;
  EXPECT_ERROR(audio::describe(ogg), "damaged");
  const std::string wav = sound_file(SoundFormat::kWav, hiss(100), 8000);
  EXPECT_ERROR(audio::describe(wav + wav.substr(44)), "was not closed");
  EXPECT_EQ(audio::describe(wav + std::string("note\2\0\0\0hi", 10)).samples, 100);
}

TEST(AudioDecode, ReadsAllOfAnMp3FileThatStatesNoLength) {
  // Its first frames are the largest, so a guess from their size would be far too short.
  std::vector<float> values = hiss(8000);
  values.resize(64'000);
  const std::string file = sound_file(SoundFormat::kMp3, values, 16'000);
  const std::string frames = file.substr(file.find(file.substr(0, 2), 100));
  EXPECT_THAT(audio::describe(frames).samples,
              ::testing::AllOf(::testing::Ge(64'000), ::testing::Lt(66'000)));
  EXPECT_EQ(audio::describe("rubbish" + frames).samples, audio::describe(frames).samples);
}

TEST(AudioDecode, ReadsAWavFileFromAPipe) {
  std::string file = sound_file(SoundFormat::kWav, hiss(100), 8000);
  for (const std::size_t size_field : {4, 40}) file.replace(size_field, 4, 4, '\xFF');
  EXPECT_EQ(heard(file, {8000}), hiss(100));
}

TEST(AudioDecode, NamesTheFileAndTheCause) {
  const TempDir dir;
  dir.write("a/1.wav", "");
  dir.write("a/2.m4a", std::string("\0\0\0\x18", 4) + "ftypM4A ");
  dir.write("a/3.MP3", "<html>Not found</html>");
  dir.write("a/4.wav", sound_file(SoundFormat::kWav, {}, 8000));
  dir.write("a/notes.txt", "");
  const Dataset paths = audio::folder(dir.path());
  const auto error = [](const char* cause, const char* file) {
    return ::testing::AllOf(HasSubstr(cause), HasSubstr(file));
  };
  EXPECT_THAT(drain(paths.map(ops::read_file().on("audio")).map(audio::decode().on("audio"))),
              ElementsAre(error("empty", "1.wav"), error("AAC", "2.m4a"),
                          error("not a WAV", "3.MP3"), error("no samples", "4.wav")));
  EXPECT_ERROR(paths.map(audio::decode().on("audio")), "map read_file first");
}

TEST(AudioDecode, LimitsSamplesAtEitherRateAndTrustsNoHeader) {
  std::string file = sound_file(SoundFormat::kFlac, hiss(1000), 8000);
  EXPECT_EQ(heard(file, {.sample_rate = 8000, .max_samples = 1000}).size(), 1000);
  EXPECT_ERROR(heard(file, {.sample_rate = 8000, .max_samples = 999}), "max_samples");
  EXPECT_ERROR(heard(file, {.sample_rate = 16'000, .max_samples = 1999}), "max_samples");
  constexpr std::size_t kLengthField = 22;
  file[kLengthField] = 0x10;
  EXPECT_ERROR(heard(file, {8000}), "truncated");
  file[kLengthField] = 0x70;
  EXPECT_ERROR(heard(file, {8000}), "max_samples");
  file.replace(kLengthField, 4, 4, '\0');  // As from a pipe.
  EXPECT_EQ(heard(file, {8000}), hiss(1000));
  EXPECT_ERROR(heard(file, {.sample_rate = 8000, .max_samples = 999}), "max_samples");
}

}  // namespace
}  // namespace headrace::testing

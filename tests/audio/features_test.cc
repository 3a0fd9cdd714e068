#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tests/support/helpers.h"
#include "tests/support/sounds.h"

namespace headrace::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

Dataset wav_at_8000() {
  return Dataset::from_tensors(Tensor::scalar(sound_file(SoundFormat::kWav, hiss(9000), 8000)));
}

TEST(LogMel, PutsAToneInItsBandAndSilenceAtTheFloor) {
  const Tensor bands = applied(audio::log_mel(16'000), tone(1000, 16'000, 16'000));
  ASSERT_EQ(bands.shape(), (Shape{101, 80}));
  const std::vector<float> frame = vector_of<float>(bands.row(50));
  // 1 kHz is 15 of the 45.2 mels below 8 kHz, and band i has its peak at (i + 1) / 81 of those.
  EXPECT_EQ(std::ranges::max_element(frame) - frame.begin(), 26);
  EXPECT_THAT(vector_of<float>(applied(audio::log_mel(16'000), std::vector<float>(1))), Each(-10));
}

TEST(LogMel, RisesByTwiceTheLogOfAGain) {
  std::vector<float> louder = hiss(100);
  for (float& value : louder) value *= 3;
  std::vector<float> expected = vector_of<float>(applied(audio::log_mel(8000), hiss(100)));
  for (float& value : expected) value += 2 * std::log10(3.0F);
  EXPECT_THAT(vector_of<float>(applied(audio::log_mel(8000), louder)),
              ::testing::Pointwise(::testing::FloatNear(1e-3F), expected));
}

TEST(LogMel, AndResamplingAreTheSameOnEveryInstructionSet) {
  std::set<Strings> results;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    results.insert(drain(wav_at_8000().map(audio::decode({22'050})).map(audio::log_mel(22'050))));
  }
  hwy::SetSupportedTargetsForTest(0);
  ASSERT_EQ(results.size(), 1);
  EXPECT_THAT(results.begin()->at(0), ::testing::Not(::testing::StartsWith("error")));
}

TEST(LogMel, RefusesAnotherRate) {
  const Op mel = audio::log_mel(16'000);
  const Dataset clips = wav_at_8000().map(audio::decode({8000}));
  const Dataset later = clips.map(audio::pad_or_trim(900))
                            .filter([](const Element&) { return true; })
                            .ignore_errors()
                            .cache()
                            .shuffle(4)
                            .repeat(2)
                            .prefetch();
  for (const Dataset& each : {clips, later}) EXPECT_ERROR(each.map(mel), "8000 Hz, and not 16000");
  EXPECT_ERROR(wav_at_8000().map(ops::chain({audio::decode({8000}), mel})), "8000 Hz");
  EXPECT_ERROR(Dataset::zip(std::vector(2, wav_at_8000()))
                   .map(ops::chain({audio::decode({8000}).on(0), audio::decode({16'000}).on(1)}))
                   .map(ops::chain({mel.on(1), mel.on(0)})),
               "8000 Hz");
  EXPECT_ERROR(clips.batch(2).unbatch().map(mel), "8000 Hz");
  const Dataset pairs = Dataset::zip({wav_at_8000().map(audio::decode({16'000})), clips});
  EXPECT_ERROR(pairs.map(mel.on(0)).map(mel.on(1)), "8000 Hz");
  for (const Op& op : {mel, mel.on("samples")})
    EXPECT_ERROR(first_of(wav_at_8000().map(audio::decode()).map(op)), "8000 Hz");
  const Dataset fit = wav_at_8000().map(audio::decode({16'000}));
  for (const Dataset& joined : {fit.concatenate(clips), clips.concatenate(fit),
                                Dataset::sample_from_datasets({fit, fit, clips}),
                                Dataset::choose_from_datasets({fit, clips}, Dataset::range(2))})
    EXPECT_ERROR(joined.map(audio::pad_or_trim(900)).map(mel), "8000 Hz");
  EXPECT_EQ(first_of(fit.concatenate(fit).map(mel)).shape()[1], 80);
  // A function may have resampled the clip.
  EXPECT_EQ(first_of(clips.map([](const Element& clip) { return clip; }).map(mel)).shape()[1], 80);
}

TEST(LogMel, RefusesWhatItCannotMeasure) {
  EXPECT_ERROR(applied(audio::log_mel(8000), std::vector<float>{}), "no samples");
  EXPECT_ERROR(applied(audio::log_mel(8000), std::vector<float>{0, NAN}), "NaN");
  EXPECT_ERROR(applied(audio::log_mel(8000), Tensor(hiss(4)).reshape({2, 2})), "channels=1");
  EXPECT_ERROR(audio::log_mel(16'000, {.n_mels = 400}), "would be empty");
  EXPECT_ERROR(audio::log_mel(16'000, {.n_fft = 401}), "even");
}

TEST(AudioOperations, RefuseWhatTheyWouldMistakeOrLose) {
  const Dataset stereo = wav_at_8000().map(audio::decode({8000, 2}));
  EXPECT_ERROR(stereo.map(audio::spec_augment()), "after log_mel");
  const Dataset bands = wav_at_8000().map(audio::decode({8000})).map(audio::log_mel(8000));
  EXPECT_ERROR(bands.map(audio::pad_or_trim(99)), "before log_mel");
  EXPECT_ERROR(applied(audio::random_crop(9), Tensor(hiss(4000)).reshape({2, -1})),
               "channels last");
  const Dataset labelled = Dataset::from_tensors(
      first_of(wav_at_8000().map(audio::decode())).with("label", Tensor::scalar(1)));
  EXPECT_ERROR(labelled.map(audio::log_mel(8000)), "would be lost");
  EXPECT_EQ(first_of(labelled.map(audio::log_mel(8000).on("samples"))).tensors().size(), 3);
}

TEST(AudioCuts, PadTrimAndCropWholeRows) {
  const Tensor stereo = Tensor(std::vector<float>{1, 2, 3, 4, 5, 6}).reshape({3, 2});
  EXPECT_THAT(vector_of<float>(applied(audio::pad_or_trim(4), stereo)),
              ElementsAre(1, 2, 3, 4, 5, 6, 0, 0));
  EXPECT_THAT(vector_of<float>(applied(audio::pad_or_trim(1), stereo)), ElementsAre(1, 2));
  EXPECT_EQ(applied(audio::random_crop(9), stereo).shape(), stereo.shape());
  std::set<std::vector<float>> crops;
  for (const Element& crop : Dataset::from_tensors(stereo).repeat(40).map(audio::random_crop(2)))
    crops.insert(vector_of<float>(crop.tensor()));
  EXPECT_THAT(crops, ElementsAre(ElementsAre(1, 2, 3, 4), ElementsAre(3, 4, 5, 6)));
}

TEST(SpecAugment, HidesWholeRunsUpToTheirWidths) {
  const Dataset ones = Dataset::from_tensors(Tensor(std::vector<float>(200, 1)).reshape({20, 10}));
  const auto hidden_counts = [&](const audio::SpecAugmentOptions& options) {
    std::set<std::int64_t> counts;
    for (const Element& each : ones.repeat(100).map(audio::spec_augment(options)))
      counts.insert(std::ranges::count(each.values<float>(), 0));
    return counts;
  };
  EXPECT_THAT(hidden_counts({1, 2, 0, 0, 1, 0.0F}), ElementsAre(0, 20, 40));
  EXPECT_THAT(hidden_counts({0, 0, 1, 100, 0.1, 0.0F}), ElementsAre(0, 10, 20));
  EXPECT_THAT(hidden_counts({}), ElementsAre(0));  // The mean is 1.
}

}  // namespace
}  // namespace headrace::testing

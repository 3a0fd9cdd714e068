// Turns a folder of labelled audio files into batches of log-mel spectrograms, one second long.
//
//     speech_input [FOLDER]
//
// With no folder, it reads a few tones of its own.
#include <headrace/headrace.h>

#include <cmath>
#include <cstdint>
#include <iostream>
#include <string>

namespace hr = headrace;

namespace {

constexpr int kRate = 16'000;

// Two seconds at 8 kHz, with 8 bits for a sample.
hr::Element tone_file(const hr::Element& number) {
  using namespace std::string_literals;
  std::string wav =
      "RIFF\xA4\x3E\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1F\0\0\x40\x1F\0\0\1\0\x08\0data\x80\x3E\0\0"s;
  const double step = 0.1 * static_cast<double>(number.item<std::int64_t>() + 1);
  for (int i = 0; i < 16'000; ++i)
    wav += static_cast<char>(std::lround(128 + 60 * std::sin(step * i)));
  return hr::Element::dict({{"audio", hr::Tensor::scalar(wav)}, {"label", number}});
}

}  // namespace

int main(int argc, char** argv) try {
  const hr::Dataset files = argc > 1
                                ? hr::audio::folder(argv[1]).map(hr::ops::read_file().on("audio"))
                                : hr::Dataset::range(8).map(tone_file);
  const hr::Dataset batches = files.shuffle()
                                  .map(hr::audio::decode({.sample_rate = kRate}).on("audio"))
                                  .map(hr::audio::random_crop(kRate).on("audio"))
                                  .map(hr::audio::pad_or_trim(kRate).on("audio"))
                                  .map(hr::audio::log_mel(kRate).on("audio"))
                                  .map(hr::audio::spec_augment().on("audio"))
                                  .batch(4)
                                  .prefetch();
  for (const hr::Element& batch : batches) std::cout << batch.to_string() << "\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}

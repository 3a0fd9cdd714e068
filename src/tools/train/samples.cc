#include "tools/train/samples.h"

#include <png.h>

#include "core/numbers.h"
#include "tools/train/models/models.h"

namespace headrace::train {

std::string draw_samples(Replica& replica, const Graph& sampler) {
  constexpr int kSide = 8;
  Rng rng(0);
  std::vector<float> noise(std::size_t{kSide} * kSide * kNoiseWidth);
  for (float& value : noise) value = static_cast<float>(rng.normal());
  const Array input = replica.backend().allocate_floats(noise.size());
  replica.backend().write(noise, floats(input));
  const Batch batch{{{"noise", floats(input)}}, kSide * kSide};
  const Plan& plan = replica.prepare(sampler, batch, Mode::kInference);
  plan.run(batch);
  const std::vector<float> values = plan.read_output();

  const Dims& image = sampler.nodes.back().output;
  const std::size_t run = static_cast<std::size_t>(image.width) * image.channels;
  std::vector<std::uint8_t> pixels(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t number = i / image.features();
    const std::size_t row = number / kSide * image.height + i % image.features() / run;
    pixels[(row * kSide + number % kSide) * run + i % run] =
        internal::convert<std::uint8_t>(values[i] * 127.5F + 128);
  }

  png_image png{.version = PNG_IMAGE_VERSION};
  png.width = kSide * image.width;
  png.height = kSide * image.height;
  png.format = image.channels - 1;  // Bit 0 is alpha, and bit 1 colour.
  std::string file(PNG_IMAGE_PNG_SIZE_MAX(png), '\0');
  std::size_t size = file.size();
  if (png_image_write_to_memory(&png, file.data(), &size, 0, pixels.data(), 0, nullptr) == 0)
    internal::fail(Code::kUnavailable, "cannot encode the samples: ", png.message);
  return file.substr(0, size);
}

}  // namespace headrace::train

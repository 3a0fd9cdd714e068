#include "headrace/audio.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/bindings.h"
#include "python/bindings/interpreter.h"
#include "python/bindings/options.h"

namespace headrace::python {

void bind_audio(nb::module_& module) {
  using namespace audio;

  module.def("audio_folder", [](const std::filesystem::path& directory, const Paths& classes) {
    return wait_for([&] { return folder(directory, {strings_of(classes)}); });
  });
  module.def("audio_classes", [](const std::filesystem::path& directory) {
    const auto names = wait_for([&] { return audio::class_names(directory); });
    return Paths(names.begin(), names.end());  // They need not be UTF-8.
  });
  bind_options(module, "AudioDecodeOptions", HEADRACE_OPTION(audio::DecodeOptions, sample_rate),
               HEADRACE_OPTION(audio::DecodeOptions, channels),
               HEADRACE_OPTION(audio::DecodeOptions, max_samples));
  module.def("decode_audio", &audio::decode);
  module.def("crop_audio", &audio::random_crop);
  module.def("pad_or_trim", &pad_or_trim);
  bind_options(module, "LogMelOptions", HEADRACE_OPTION(LogMelOptions, n_fft),
               HEADRACE_OPTION(LogMelOptions, hop_length), HEADRACE_OPTION(LogMelOptions, n_mels));
  module.def("log_mel", &log_mel);
  bind_options(module, "SpecAugmentOptions", HEADRACE_OPTION(SpecAugmentOptions, frequency_masks),
               HEADRACE_OPTION(SpecAugmentOptions, frequency_width),
               HEADRACE_OPTION(SpecAugmentOptions, time_masks),
               HEADRACE_OPTION(SpecAugmentOptions, time_width),
               HEADRACE_OPTION(SpecAugmentOptions, time_share),
               HEADRACE_OPTION(SpecAugmentOptions, fill));
  module.def("spec_augment", &spec_augment);
}

}  // namespace headrace::python

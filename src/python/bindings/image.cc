#include "headrace/image.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/arrays.h"
#include "python/bindings/bindings.h"
#include "python/bindings/options.h"

namespace headrace::python {
namespace {

std::optional<DType> optional_dtype_from(const std::optional<std::string>& name) {
  return name ? std::optional(dtype_named(*name)) : std::nullopt;
}

image::Range range_from(const std::array<double, 2>& bounds) { return {bounds[0], bounds[1]}; }

void bind_image_options(nb::module_& module) {
  using namespace image;
  bind_options(
      module, "DecodeOptions", HEADRACE_OPTION(DecodeOptions, channels),
      HEADRACE_OPTION(DecodeOptions, apply_orientation), HEADRACE_OPTION(DecodeOptions, min_size),
      HEADRACE_OPTION(DecodeOptions, palette_indices), HEADRACE_OPTION(DecodeOptions, max_pixels),
      HEADRACE_OPTION(DecodeOptions, index_bytes),
      HEADRACE_OPTION(DecodeOptions, dtype, optional_dtype_from));
  bind_options(module, "ResizeOptions",
               HEADRACE_OPTION(ResizeOptions, method, enum_from<ResizeMethod>),
               HEADRACE_OPTION(ResizeOptions, max_size));
  bind_options(module, "RandomCropOptions", HEADRACE_OPTION(RandomCropOptions, padding),
               HEADRACE_OPTION(RandomCropOptions, pad_if_needed),
               HEADRACE_OPTION(RandomCropOptions, fill),
               HEADRACE_OPTION(RandomCropOptions, mask_fill));
  bind_options(module, "RandomFlipOptions", HEADRACE_OPTION(RandomFlipOptions, vertical),
               HEADRACE_OPTION(RandomFlipOptions, probability),
               HEADRACE_OPTION(RandomFlipOptions, keypoint_order));
  bind_options(
      module, "RandomAffineOptions", HEADRACE_OPTION(RandomAffineOptions, degrees, range_from),
      HEADRACE_OPTION(RandomAffineOptions, translate),
      HEADRACE_OPTION(RandomAffineOptions, scale, range_from),
      HEADRACE_OPTION(RandomAffineOptions, shear_x, range_from),
      HEADRACE_OPTION(RandomAffineOptions, shear_y, range_from),
      HEADRACE_OPTION(RandomAffineOptions, method, enum_from<ResizeMethod>),
      HEADRACE_OPTION(RandomAffineOptions, fill), HEADRACE_OPTION(RandomAffineOptions, mask_fill));
  bind_options(module, "GrayscaleOptions", HEADRACE_OPTION(GrayscaleOptions, as_pillow));
  bind_options(module, "GaussianBlurOptions",
               HEADRACE_OPTION(GaussianBlurOptions, sigma, range_from));
  bind_options(
      module, "AutoAugmentOptions", HEADRACE_OPTION(AutoAugmentOptions, num_magnitude_bins),
      HEADRACE_OPTION(AutoAugmentOptions, method, enum_from<ResizeMethod>),
      HEADRACE_OPTION(AutoAugmentOptions, fill), HEADRACE_OPTION(AutoAugmentOptions, mask_fill));
  bind_options(module, "RandomResizedCropOptions", HEADRACE_OPTION(RandomResizedCropOptions, scale),
               HEADRACE_OPTION(RandomResizedCropOptions, ratio),
               HEADRACE_OPTION(RandomResizedCropOptions, method, enum_from<ResizeMethod>));
  bind_options(module, "ColorJitterOptions", HEADRACE_OPTION(ColorJitterOptions, brightness),
               HEADRACE_OPTION(ColorJitterOptions, contrast),
               HEADRACE_OPTION(ColorJitterOptions, saturation),
               HEADRACE_OPTION(ColorJitterOptions, hue));
  bind_options(module, "RandomErasingOptions", HEADRACE_OPTION(RandomErasingOptions, probability),
               HEADRACE_OPTION(RandomErasingOptions, scale),
               HEADRACE_OPTION(RandomErasingOptions, ratio),
               HEADRACE_OPTION(RandomErasingOptions, value),
               HEADRACE_OPTION(RandomErasingOptions, layout, enum_from<Layout>));
  bind_options(module, "MixupOptions", HEADRACE_OPTION(MixupOptions, alpha));
  bind_options(module, "CutmixOptions", HEADRACE_OPTION(CutmixOptions, alpha),
               HEADRACE_OPTION(CutmixOptions, layout, enum_from<Layout>));
  bind_options(module, "NormalizeOptions",
               HEADRACE_OPTION(NormalizeOptions, layout, enum_from<Layout>),
               HEADRACE_OPTION(NormalizeOptions, dtype, dtype_from));
}

}  // namespace

void bind_image(nb::module_& module) {
  using Sides = std::array<std::int64_t, 2>;
  using Values = std::vector<float>;

  bind_image_options(module);
  module.def("decode", &image::decode);
  module.def("resize_shorter_side", [](std::int64_t side, const image::ResizeOptions& options) {
    return image::resize(side, options);
  });
  module.def("resize", [](Sides size, const image::ResizeOptions& options) {
    return image::resize(image::Size(size[0], size[1]), options);
  });
  module.def("center_crop", [](Sides size) { return image::center_crop({size[0], size[1]}); });
  module.def("random_crop", [](Sides size, const image::RandomCropOptions& options) {
    return image::random_crop({size[0], size[1]}, options);
  });
  module.def("random_resized_crop", [](Sides size, const image::RandomResizedCropOptions& options) {
    return image::random_resized_crop({size[0], size[1]}, options);
  });
  module.def("random_flip", &image::random_flip);
  module.def("random_affine", &image::random_affine);
  module.def("grayscale", &image::grayscale);
  module.def("solarize", &image::solarize);
  module.def("posterize", &image::posterize);
  module.def("equalize", &image::equalize);
  module.def("autocontrast", &image::autocontrast);
  module.def("sharpness", &image::sharpness);
  module.def("trivial_augment", &image::trivial_augment);
  module.def("rand_augment", &image::rand_augment);
  module.def("gaussian_blur", [](Sides kernel, const image::GaussianBlurOptions& options) {
    return image::gaussian_blur({kernel[0], kernel[1]}, options);
  });
  module.def("color_jitter", &image::color_jitter);
  module.def("random_erasing", &image::random_erasing);
  module.def("mixup", &image::mixup);
  module.def("cutmix", &image::cutmix);
  module.def("normalize",
             nb::overload_cast<Values, Values, const image::NormalizeOptions&>(image::normalize));
  module.def("class_names", [](const std::filesystem::path& directory) {
    nb::list names;
    for (const std::string& name : wait_for([&] { return image::class_names(directory); })) {
      names.append(checked(PyUnicode_DecodeFSDefault(name.c_str())));
    }
    return names;
  });
}

}  // namespace headrace::python

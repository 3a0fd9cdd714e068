#include "image/ops/companions.h"

#include <array>
#include <numeric>

#include "core/fields.h"
#include "core/tensors.h"
#include "core/warnings.h"
#include "image/ops/tensors.h"
#include "image/render/render.h"

namespace headrace::image {
namespace {

using internal::companion;
using internal::fail;
using internal::Tensors;
using Rows = std::vector<std::int64_t>;

void check_boxes(const std::string& name, const TensorSpec& spec) {
  const Shape& shape = spec.shape;
  // An empty list is how people write no boxes.
  const bool none = shape == Shape{0} || shape == Shape{kUnknown} || shape == Shape{0, 0};
  const bool table = shape.rank() == 2 && (shape[1] == 4 || shape[1] == kUnknown);
  if (is_string(spec.dtype) || !(none || table)) {
    fail(Code::kInvalidArgument, "the boxes in \"", name,
         "\" must be numbers of shape [count,4], not ", spec.to_string());
  }
}

void check_mask(const std::string& name, const TensorSpec& spec) {
  if (is_string(spec.dtype))
    fail(Code::kInvalidArgument, "the mask \"", name, "\" is a byte string; decode it first");
  if (spec.shape.rank() != 2 && spec.shape.rank() != 3) {
    fail(Code::kInvalidArgument, "the mask \"", name,
         "\" must be [height,width], [height,width,channels] or [count,height,width], not ",
         spec.to_string());
  }
}

void check_labels(const std::string& name, const TensorSpec& spec) {
  if (spec.shape.rank() == 0)
    fail(Code::kInvalidArgument, "\"", name, "\" must have a row for each box, but is one value");
}

// A box may really lie within the first pixel, so this is no error.
void warn_if_scaled(const std::string& name, std::span<const double> corners, Size image) {
  static const internal::WarnOnce warn;
  const auto is_fraction = [](double corner) { return corner > 0 && corner < 1; };
  if (!corners.empty() && image.width > 1 && std::ranges::all_of(corners, is_fraction))
    warn("the boxes in \"" + name + "\" seem to run from 0 to 1, but must be in pixels");
}

// The boxes that are left, and which of the `given` they were.
struct Survivors {
  std::int64_t given = 0;
  Rows rows;
};

Survivors move_boxes(const std::string& name, const Change& change, Size image, Tensor& boxes) {
  check_boxes(name, boxes.spec());
  std::vector<double> corners(boxes.shape().count());
  internal::visit_number(boxes.dtype(), [&]<typename T>(T /*type*/) {
    std::ranges::transform(boxes.values<T>(), corners.begin(), internal::convert<double, T>);
  });
  warn_if_scaled(name, corners, image);
  const Rect& part = change.part;
  const Rect visible = part.overlap(Rect::of(image));
  const auto move = [](double at, double least, double most, double origin, double from,
                       double to) {
    return static_cast<float>((std::min(std::max(at, least), most) - origin) * to / from);
  };
  const auto move_x = [&](double x) {
    const float moved =
        move(x, visible.left, visible.right(), part.left, part.width, change.size.width);
    return change.flip ? static_cast<float>(change.size.width) - moved : moved;
  };
  const auto move_y = [&](double y) {
    return move(y, visible.top, visible.bottom(), part.top, part.height, change.size.height);
  };

  Survivors survivors{.given = boxes.shape()[0]};
  std::vector<float> kept;
  for (std::int64_t i = 0; i < survivors.given; ++i) {
    const double* box = &corners[4 * i];
    if (!(box[0] <= box[2] && box[1] <= box[3])) {
      fail(Code::kInvalidArgument, "box ", i, " of \"", name, "\" is [", box[0], ", ", box[1], ", ",
           box[2], ", ", box[3], "], but a box is left, top, right and bottom, in pixels");
    }
    std::array moved{move_x(box[0]), move_y(box[1]), move_x(box[2]), move_y(box[3])};
    if (change.flip) std::swap(moved[0], moved[2]);
    if (moved[0] >= moved[2] || moved[1] >= moved[3]) continue;
    kept.insert(kept.end(), moved.begin(), moved.end());
    survivors.rows.push_back(i);
  }
  boxes = Tensor(std::move(kept)).reshape({std::ssize(survivors.rows), 4});
  return survivors;
}

void check_count(const std::string& name, const Tensor& tensor, const Survivors& survivors) {
  if (tensor.shape()[0] != survivors.given) {
    fail(Code::kInvalidArgument, "there are ", survivors.given, " boxes, but \"", name, "\" is ",
         tensor.spec().to_string());
  }
}

Tensor rows_of(const Tensor& tensor, const Rows& rows) {
  if (std::ssize(rows) == tensor.shape()[0]) return tensor;
  const Shape shape = tensor.shape().row().batched(std::ssize(rows));
  if (is_string(tensor.dtype())) {
    std::vector<std::string_view> strings;
    for (const std::int64_t i : rows) {
      const Tensor row = tensor.row(i);
      std::ranges::copy(row.values<std::string_view>(), std::back_inserter(strings));
    }
    return Tensors::copy_strings({shape, tensor.dtype()}, strings);
  }
  Tensor result = Tensors::allocate({shape, tensor.dtype()});
  const std::size_t size = tensor.nbytes() / tensor.shape()[0];
  std::byte* out = Tensors::writable(result);
  for (const std::int64_t i : rows)
    out = std::copy_n(Tensors::writable(tensor) + i * size, size, out);
  return result;
}

// `survivors` is null if there are no boxes.
Tensor move_mask(const std::string& name, const Change& change, Size image,
                 const Survivors* survivors, const Tensor& mask) {
  check_mask(name, mask.spec());
  const Shape& shape = mask.shape();
  const bool like_image = Size(shape[0], shape[1]) == image && channels_of(shape) > 0;
  const bool stacked = shape.rank() == 3 && Size(shape[1], shape[2]) == image &&
                       (!like_image || (survivors != nullptr && survivors->given == shape[0]));
  if (!like_image && !stacked) {
    fail(Code::kInvalidArgument, "the image is ", image.height, "x", image.width,
         ", but the mask \"", name, "\" is ", mask.spec().to_string());
  }
  Rows planes(stacked ? shape[0] : 1);
  std::iota(planes.begin(), planes.end(), 0);
  if (stacked && survivors != nullptr) {
    check_count(name, mask, *survivors);
    planes = survivors->rows;
  }

  const auto [height, width] = change.size;
  Shape moved = {height, width};
  if (shape.rank() == 3)
    moved = stacked ? moved.batched(std::ssize(planes)) : Shape{height, width, shape[2]};
  Tensor result = Tensors::allocate({moved, mask.dtype()});
  const std::size_t pixel = stacked ? size_of(mask.dtype()) : pixel_bytes(mask.spec());
  View view(image);
  view.apply({change.part, change.size, ResizeMethod::kNearest, change.flip});
  for (std::size_t i = 0; i < planes.size(); ++i) {
    MemorySource source(Tensors::writable(mask) + planes[i] * image.height * image.width * pixel,
                        image.width, pixel);
    MemorySink sink(Tensors::writable(result) + i * height * width * pixel, width * pixel);
    render(view, pixel, source, sink);
  }
  return result;
}

}  // namespace

void describe_companions(const Companions& companions, Size result, FieldSpecs& specs) {
  for (const std::string& name : companions.boxes.names()) {
    check_boxes(name, companion(specs, name));
    companion(specs, name) = {{kUnknown, 4}, DType::kFloat32};
  }
  for (const std::string& name : companions.labels.names()) {
    TensorSpec& labels = companion(specs, name);
    check_labels(name, labels);
    labels.shape = labels.shape.row().batched(kUnknown);
  }
  for (const std::string& name : companions.masks.names()) {
    TensorSpec& mask = companion(specs, name);
    check_mask(name, mask);
    // Only its sizes tell which kind a mask of three dimensions is.
    mask.shape = mask.shape.rank() == 2 ? Shape{result.height, result.width}
                                        : Shape{kUnknown, kUnknown, kUnknown};
  }
}

void move_companions(const Companions& companions, Size image, const Change& change,
                     Fields& fields) {
  std::optional<Survivors> survivors;
  for (const std::string& name : companions.boxes.names())
    survivors = move_boxes(name, change, image, companion(fields, name));
  for (const std::string& name : companions.labels.names()) {
    Tensor& labels = companion(fields, name);
    check_labels(name, labels.spec());
    check_count(name, labels, *survivors);
    labels = rows_of(labels, survivors->rows);
  }
  for (const std::string& name : companions.masks.names()) {
    Tensor& mask = companion(fields, name);
    mask = move_mask(name, change, image, survivors ? &*survivors : nullptr, mask);
  }
}

}  // namespace headrace::image

#include "image/ops/companions.h"

#include <array>
#include <numeric>

#include "core/fields.h"
#include "core/tensors.h"
#include "core/warnings.h"
#include "image/ops/motion.h"
#include "image/ops/tensors.h"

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

void check_keypoints(const std::string& name, const TensorSpec& spec) {
  const int rank = spec.shape.rank();
  const std::int64_t columns = rank == 2 || rank == 3 ? spec.shape[rank - 1] : 0;
  if (is_string(spec.dtype) || (columns != 2 && columns != 3 && columns != kUnknown)) {
    fail(Code::kInvalidArgument, "the keypoints in \"", name,
         "\" must be numbers of shape [count,2] or [boxes,count,2], or with a third column for "
         "visibility, not ",
         spec.to_string());
  }
}

std::vector<double> numbers_in(const Tensor& tensor) {
  std::vector<double> numbers(tensor.shape().count());
  internal::visit_number(tensor.dtype(), [&]<typename T>(T /*type*/) {
    std::ranges::transform(tensor.values<T>(), numbers.begin(), internal::convert<double, T>);
  });
  return numbers;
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

Survivors move_boxes(const std::string& name, const auto& motion, Tensor& boxes) {
  check_boxes(name, boxes.spec());
  const std::vector<double> corners = numbers_in(boxes);
  warn_if_scaled(name, corners, motion.image);
  Survivors survivors{.given = boxes.shape()[0]};
  std::vector<float> kept;
  for (std::int64_t i = 0; i < survivors.given; ++i) {
    const double* box = &corners[4 * i];
    if (!(box[0] <= box[2] && box[1] <= box[3])) {
      fail(Code::kInvalidArgument, "box ", i, " of \"", name, "\" is [", box[0], ", ", box[1], ", ",
           box[2], ", ", box[3], "], but a box is left, top, right and bottom, in pixels");
    }
    const std::array<float, 4> moved = motion.box({box[0], box[1], box[2], box[3]});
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

// In these two, `survivors` is null if there are no boxes.

Tensor move_keypoints(const std::string& name, const auto& motion, const Rows& order,
                      const Survivors* survivors, Tensor points) {
  check_keypoints(name, points.spec());
  if (points.shape().rank() == 3 && survivors != nullptr) {
    check_count(name, points, *survivors);
    points = rows_of(points, survivors->rows);
  }
  const Shape& shape = points.shape();
  const std::int64_t columns = shape[shape.rank() - 1];
  const std::int64_t count = shape[shape.rank() - 2];
  if (!order.empty() && std::ssize(order) != count && shape.count() > 0) {
    fail(Code::kInvalidArgument, "keypoint_order has ", order.size(), " numbers, but \"", name,
         "\" is ", points.spec().to_string());
  }
  const std::vector<double> given = numbers_in(points);
  return Tensor::build<float>(shape, [&](std::span<float> out) {
    for (std::int64_t i = 0; i < std::ssize(given) / columns; ++i) {
      const std::int64_t from =
          motion.mirrors() && !order.empty() ? i - i % count + order[i % count] : i;
      const double* point = &given[from * columns];
      const MovedPoint moved = motion.point(point[0], point[1]);
      out[i * columns] = static_cast<float>(moved.x);
      out[i * columns + 1] = static_cast<float>(moved.y);
      if (columns == 3) out[i * columns + 2] = moved.is_inside ? static_cast<float>(point[2]) : 0;
    }
  });
}

Tensor move_mask(const std::string& name, const auto& motion, double fill,
                 const Survivors* survivors, const Tensor& mask) {
  check_mask(name, mask.spec());
  const Size image = motion.image;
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

  const auto [height, width] = motion.size();
  Shape moved = {height, width};
  if (shape.rank() == 3)
    moved = stacked ? moved.batched(std::ssize(planes)) : Shape{height, width, shape[2]};
  Tensor result = Tensors::allocate({moved, mask.dtype()});
  std::vector<std::uint8_t> padding =
      pixel_of({fill}, mask.dtype(), stacked ? 1 : channels_of(shape), "mask_fill");
  const PixelFormat pixel{.bytes = padding.size(), .fill = std::move(padding)};
  for (std::size_t i = 0; i < planes.size(); ++i) {
    motion.mask(Tensors::writable(mask) + planes[i] * image.height * image.width * pixel.bytes,
                pixel, Tensors::writable(result) + i * height * width * pixel.bytes);
  }
  return result;
}

void move_all(const Followers& followers, const auto& motion, Fields& fields) {
  const Companions& companions = followers.fields;
  std::optional<Survivors> survivors;
  for (const std::string& name : companions.boxes.names())
    survivors = move_boxes(name, motion, companion(fields, name));
  const Survivors* of_boxes = survivors ? &*survivors : nullptr;
  for (const std::string& name : companions.labels.names()) {
    Tensor& labels = companion(fields, name);
    check_labels(name, labels.spec());
    check_count(name, labels, *survivors);
    labels = rows_of(labels, survivors->rows);
  }
  for (const std::string& name : companions.masks.names()) {
    Tensor& mask = companion(fields, name);
    mask = move_mask(name, motion, followers.mask_fill, of_boxes, mask);
  }
  for (const std::string& name : companions.keypoints.names()) {
    Tensor& points = companion(fields, name);
    points = move_keypoints(name, motion, followers.keypoint_order, of_boxes, points);
  }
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
  for (const std::string& name : companions.keypoints.names()) {
    TensorSpec& points = companion(specs, name);
    check_keypoints(name, points);
    if (points.shape.rank() == 3 && !companions.boxes.names().empty())
      points.shape = points.shape.row().batched(kUnknown);
    points.dtype = DType::kFloat32;
  }
}

void move_companions(const Followers& followers, Size image, const Change& change, Fields& fields) {
  move_all(followers, ChangeMotion{image, change}, fields);
}

void move_companions(const Followers& followers, Size image, const Affine& warp, Fields& fields) {
  move_all(followers, WarpMotion{image, warp}, fields);
}

}  // namespace headrace::image

// The boxes, masks, labels and keypoints that move with an image.
#pragma once

#include <cstdint>
#include <vector>

#include "headrace/operation.h"
#include "image/render/affine.h"
#include "image/render/view.h"

namespace headrace::image {

// The companions of one step, and how it treats them.
struct Followers {
  Companions fields{};
  double mask_fill = 0;

  // After a flip, keypoint i is the one that was keypoint_order[i]. If empty, they keep their
  // order.
  std::vector<std::int64_t> keypoint_order{};
};

// Updates their specs for an image that will be of the size `result`. Throws if one is unfit.
void describe_companions(const Companions& companions, Size result, FieldSpecs& specs);

// Does to them what has been done to an image of the size `image`. Throws if one is unfit.
void move_companions(const Followers& followers, Size image, const Change& change, Fields& fields);
void move_companions(const Followers& followers, Size image, const Affine& warp, Fields& fields);

}  // namespace headrace::image

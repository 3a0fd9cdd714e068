// The boxes, masks and labels that move with an image.
#pragma once

#include "core/joint_operation.h"
#include "image/view.h"

namespace headrace::image {

// Updates their specs for an image that will be of the size `result`. Throws if one is unfit.
void describe_companions(const Companions& companions, Size result,
                         const internal::JointOperation::Siblings& siblings);

// Does to them what `change` does to an image of the size `image`. Throws if one is unfit.
void move_companions(const Companions& companions, Size image, const Change& change,
                     OpContext& context);

}  // namespace headrace::image

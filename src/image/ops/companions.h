// The boxes, masks and labels that move with an image.
#pragma once

#include "headrace/operation.h"
#include "image/render/view.h"

namespace headrace::image {

// Updates their specs for an image that will be of the size `result`. Throws if one is unfit.
void describe_companions(const Companions& companions, Size result, FieldSpecs& specs);

// Does to them what `change` does to an image of the size `image`. Throws if one is unfit.
void move_companions(const Companions& companions, Size image, const Change& change,
                     Fields& fields);

}  // namespace headrace::image

// Showing the features of TFRecords without being told their names.
#pragma once

#include "tools/inspect/open.h"

namespace headrace::inspect {

// If the first of some TFRecords is an Example or a SequenceExample, parses each into all that it
// has, as vectors.
Part with_examples_parsed(Part part);

}  // namespace headrace::inspect

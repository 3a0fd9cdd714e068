// `headrace train` in the Python package's program, which leaves out oneDNN and cuDNN.
#include "tools/cli/commands.h"

namespace headrace::cli {

void train(const Operands& /*none*/) {
  internal::fail(
      Code::kUnavailable,
      "the Python package has no trainer; build Headrace from source, as ./run demo does");
}

}  // namespace headrace::cli

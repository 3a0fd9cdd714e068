#include "tools/train/doctor.h"

#include <iostream>

#include "tools/cli/commands.h"

namespace headrace::cli {

void doctor(const Operands& /*none*/) {
  const train::Facts facts = train::gather_facts();
  const std::vector<std::string> findings = train::diagnose(facts);
  std::cout << train::as_table(facts) << (findings.empty() ? "\nNothing is wrong.\n" : "\n");
  for (const std::string& finding : findings) std::cout << "- " << finding << '\n';
}

}  // namespace headrace::cli

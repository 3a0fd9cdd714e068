#include "tools/doctor/doctor.h"

#include <iostream>

#include "tools/cli/commands.h"

namespace headrace::cli {

void doctor(const Operands& /*none*/) {
  const doctor::Facts facts = doctor::gather_facts();
  const std::vector<std::string> findings = doctor::diagnose(facts);
  std::cout << doctor::as_table(facts) << (findings.empty() ? "\nNothing is wrong.\n" : "\n");
  for (const std::string& finding : findings) std::cout << "- " << finding << '\n';
}

}  // namespace headrace::cli

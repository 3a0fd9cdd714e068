#include <unistd.h>

#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/system/process.h"
#include "tools/cli/commands.h"
#include "tools/report/markup.h"
#include "tools/report/output_file.h"
#include "tools/starve/report.h"

ABSL_FLAG(std::vector<std::string>, cases, {},
          "Some of classic, latency, bursts and large, with commas between. Default: all.");
ABSL_FLAG(std::vector<std::string>, feeders, {},
          "Some of feed-dict, queue-1, queue-10 and headrace, and on a GPU pageable and pinned. "
          "Default: all.");
ABSL_FLAG(double, step_ms, 0, "How long the consumer's step takes. 0 is each case's own.");
ABSL_FLAG(double, seconds, 2, "How long each feeder is measured for.");
ABSL_FLAG(double, warmup_seconds, 1, "How long each runs before that.");
ABSL_FLAG(std::string, format, "table", "table, json or csv.");

namespace headrace::cli {
namespace {

using namespace internal;
using namespace headrace::starve;

std::vector<std::string> names_in(const absl::Flag<std::vector<std::string>>& flag,
                                  const std::vector<std::string>& all) {
  std::vector<std::string> names;
  for (const std::string& given : absl::GetFlag(flag)) {
    const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(given));
    if (!name.empty()) names.push_back(name);
  }
  return names.empty() ? all : names;
}

auto* chosen_format() {
  const std::string name = absl::AsciiStrToLower(absl::GetFlag(FLAGS_format));
  if (name == "table") return as_table;
  if (name == "json") return as_json;
  if (name == "csv") return as_csv;
  fail(Code::kInvalidArgument, "unknown format \"", name, "\"; use table, json or csv");
}

void show_progress(const std::string& text) {
  if (isatty(STDERR_FILENO) != 0) std::cerr << "\r\33[K" << text << std::flush;
}

}  // namespace

void starve(const Operands& /*none*/) {
  // Every mistake in the flags is found before anything is timed.
  const auto format = chosen_format();
  const Seconds step = flag_within(FLAGS_step_ms, "step_ms", 0.0, 60'000.0) / 1e3;
  const Seconds length = flag_within(FLAGS_seconds, "seconds", 0.01, 600.0);
  const Seconds warm_up = flag_within(FLAGS_warmup_seconds, "warmup_seconds", 0.0, 600.0);
  const std::unique_ptr<Consumer> consumer = make_consumer(chosen_device());
  const auto feeders = names_in(FLAGS_feeders, feeder_names(consumer->device()));
  for (const std::string& name : feeders) check_feeder(name, consumer->device());
  std::vector<Case> cases;
  for (const std::string& name : names_in(FLAGS_cases, case_names())) {
    cases.push_back(make_case(name));
    if (step > 0) cases.back().step = step;
  }
  const report::OutputFile page(chosen_report(), report::kPageMark);

  Report report{consumer->description(), allowance().cores};
  for (const Case& work : cases) {
    report.cases.push_back({work.name, work.description, work.step});
    for (const std::string& name : feeders) {
      show_progress(absl::StrCat("Measuring ", work.name, " with ", name));
      const auto feeder = [&] { return make_feeder(name, work, *consumer); };
      report.cases.back().runs.push_back(
          {name, measure(feeder, *consumer, {work.step, warm_up, length})});
    }
  }
  show_progress("");
  std::cout << format(report) << std::flush;
  page.write(as_html(report));
}

}  // namespace headrace::cli

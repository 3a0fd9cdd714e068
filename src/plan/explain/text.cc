#include "plan/explain/text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/encoding/table.h"

namespace headrace::internal {
namespace {

using absl::StrCat;
using absl::StrFormat;

std::string rate_text(double rate) {
  if (rate >= 1e6) return StrFormat("%.3gM", rate / 1e6);
  if (rate >= 1e4) return StrFormat("%.0fk", rate / 1e3);
  return StrFormat("%.*f", rate >= 100 ? 0 : rate >= 1 ? 1 : 3, rate);
}

std::string bytes_text(std::int64_t count) {
  auto bytes = static_cast<double>(count);
  for (const char* unit : {"B", "KiB", "MiB"}) {
    if (bytes < 999.5) return StrFormat("%.3g %s", bytes, unit);
    bytes /= 1024;
  }
  return StrFormat("%.1f GiB", bytes);
}

std::string setting_text(const std::optional<StageStats::Setting>& setting) {
  return setting ? StrCat(setting->value, setting->tuned ? " auto" : "") : "";
}

std::string note_text(const StageStats& stage) {
  constexpr std::size_t kMostShares = 8;
  if (stage.errors > 0) return StrCat(stage.errors, stage.errors == 1 ? " error" : " errors");
  if (stage.shares.empty() || stage.shares.size() > kMostShares) return stage.note;
  return absl::StrJoin(stage.shares, " + ", [](std::string* out, double share) {
    absl::StrAppendFormat(out, "%.0f%%", 100 * share);
  });
}

TableRow row_of(const StageStats& stage, std::size_t number, double time) {
  const auto share = [&](double part) {
    return time > 0 && part >= 0.005 * time ? StrFormat("%.0f%%", 100 * part / time) : "-";
  };
  return {StrCat(number),
          std::string(std::size_t{2} * stage.level, ' ') + stage.name,
          rate_text(stage.rate),
          share(stage.cpu_time),
          share(stage.wait_time),
          setting_text(stage.calls),
          setting_text(stage.depth),
          stage.depth ? StrFormat("%.1f", stage.buffered) : "",
          stage.bytes > 0 ? bytes_text(stage.bytes) : "",
          note_text(stage)};
}

std::string verdict_text(const Stats& stats) {
  if (stats.elements < 2) return stats.advice;
  std::string text = StrFormat(
      "The loop waited %.1f%% of %.1f s, and read %s elements/s. The first took %.0f ms.\n",
      100 * stats.wait_share, stats.time - stats.startup_time, rate_text(stats.rate),
      1e3 * stats.startup_time);
  if (const auto stage = stats.limiting_stage) {
    absl::StrAppendFormat(&text, "The limit is stage %d, %s. With that fixed, expect up to %s/s.\n",
                          *stage + 1, stats.stages[*stage].name, rate_text(stats.expected_rate));
  }
  return text + stats.advice;
}

}  // namespace

std::string explanation(const Stats& stats) {
  std::vector<TableRow> rows{
      {"", "stage", "per s", "CPU", "waiting", "calls", "depth", "ready", "memory"}};
  for (const StageStats& stage : stats.stages)
    rows.push_back(row_of(stage, rows.size(), stats.time));
  return StrCat(format_table(rows, "n-nnnnnnn-"), "Budgets: ", stats.threads,
                stats.threads == 1 ? " thread" : " threads", " and ",
                bytes_text(stats.memory_budget), ". 100% is one thread's time.\n\n",
                verdict_text(stats));
}

}  // namespace headrace::internal

#include "tools/report/markup.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace headrace::report {
namespace {

constexpr char kHead[] = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>$title</title>
<style>
  :root { color-scheme: light dark; --busy: #dbe7f3; --idle: #c8372d; --bar: #8696a7; --ours: #1f6fc4; }
  @media (prefers-color-scheme: dark) { :root { --busy: #2a3a4c; --idle: #ff7a6e; --ours: #62a8f5; } }
  body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
  h2 { margin: 2.5rem 0 0; }
  h3 { font-size: 1em; margin: 1.25rem 0 .25rem; }
  .wide { overflow-x: auto; }
  table { border-collapse: collapse; width: 100%; min-width: 44rem; table-layout: fixed; }
  th, td { padding: .2rem .75rem .2rem 0; text-align: left; font-variant-numeric: tabular-nums; }
  tr > :first-child { width: 6rem; }
  svg { display: block; width: 100%; }
  .bar { height: 7px; fill: var(--bar); }
  .headrace .bar { fill: var(--ours); }
  .timeline { height: 26px; background: var(--busy); fill: var(--idle); }
  .axis { display: flex; justify-content: space-between; font-size: .85em; }
  pre { overflow-x: auto; font-size: .85em; }
</style>
<h1>$title</h1>
)";

}  // namespace

std::string page_start(const std::string& title) {
  return absl::StrReplaceAll(kHead, {{"$title", escaped(title)}});
}

std::string escaped(const std::string& text) {
  return absl::StrReplaceAll(text,
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string bar_cell(const std::string& text, double share) {
  return absl::StrFormat(R"(<td>%s<svg class="bar" aria-hidden="true">)"
                         R"(<rect width="%.1f%%" height="7"/></svg></td>)",
                         escaped(text), 100 * share);
}

std::string csv_text(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

}  // namespace headrace::report

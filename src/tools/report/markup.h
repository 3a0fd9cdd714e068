// What the program's HTML and CSV reports share.
#pragma once

#include <string>

namespace headrace::report {

// What every page has near its start, and no other page does.
inline constexpr char kPageMark[] = "--busy: #dbe7f3; --idle: #c8372d;";

// Up to and including the heading.
std::string page_start(const std::string& title);

// `text`, safe within HTML.
std::string escaped(const std::string& text);

// A table's cell, with a bar under `text` that is `share` of its width.
std::string bar_cell(const std::string& text, double share);

// `text` as one cell of CSV.
std::string csv_text(const std::string& text);

}  // namespace headrace::report

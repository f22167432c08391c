// The report of a run.
#pragma once

#include "report/html.hpp"
#include "report/run_record.hpp"
#include "report/tested_model.hpp"

namespace lungo::report {

/// Near the start of every report.
constexpr const char* kPageMark =
    "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">";

/// It has one of the two, or both.
struct Subject {
  std::string name;
  std::optional<RunRecord> run;
  std::optional<TestedModel> tested;
};

/// One HTML file, which has no script and loads nothing.
std::string page_of(const Subject& subject);

/// With the head and the style.
std::string whole_page(const std::string& title, const Html& body);

}  // namespace lungo::report

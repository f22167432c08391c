// The report of a run.
#pragma once

#include "report/run_record.hpp"

namespace lungo::report {

/// One HTML file, which has no script and loads nothing.
std::string page_of(const RunRecord& run);

}  // namespace lungo::report

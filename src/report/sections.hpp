// The parts of a report. Each is empty if the run has nothing for it.
#pragma once

#include "report/run_record.hpp"

namespace lungo::report {

Html training_section(const RunRecord& run);
Html tests_section(const RunRecord& run);
Html classes_section(const RunRecord& run);
Html images_section(const RunRecord& run);
Html memory_section(const RunRecord& run);

}  // namespace lungo::report

// What `lungo new` and `lungo train` share: the flags that make a run's folder.
#pragma once

#include "scaffold/new_run.hpp"

namespace lungo::tool {

/// `own`, followed by those that only making a run takes.
std::vector<std::string> with_run_flags(std::vector<std::string> own);

std::optional<double> epochs_in_flag();

/// Throws UsageError if the flags do not say what to make, and where.
scaffold::RunOptions run_options(const std::string& model);

/// "lenet for 10 classes: 5 epochs, which is ..."
std::string describe_run(const std::string& model, const scaffold::RunSummary& summary);

}  // namespace lungo::tool

// Makes a folder from which `lungo train` trains a model on the user's data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scaffold/run_data.hpp"

namespace lungo::scaffold {

struct RunOptions {
  std::string model;  ///< A name in the zoo, or a run's folder, a model file or a checkpoint.
  std::string train;
  std::string test;
  std::optional<DataOptions> data;  ///< In place of the two LMDBs.
  std::string folder;
  std::vector<std::string> weights;  ///< To fine-tune from.
  std::string settings;              ///< The text of --set.
  std::optional<double> epochs;
  std::string command;  ///< Noted in the solver.
};

struct RunSummary {
  std::vector<std::string> classes;  ///< Without the background.
  Index batch = 0;
  double epochs = 0;
  Index iterations = 0;
  Index memory_bytes = 0;
};

/// The net is built before anything is written to the folder, so a fault leaves that as it was.
RunSummary new_run(RunOptions options);

/// The RunOptions::command of a run's folder, as `visible` shows it. Empty if it has none.
std::string command_of_run(const std::string& folder);

}  // namespace lungo::scaffold

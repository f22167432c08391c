// The lines of a run's log.jsonl. docs/reports.md gives their keys.
#pragma once

#include <functional>

#include "eval/score.hpp"
#include "lungo/error.hpp"

namespace lungo {

constexpr const char* kLogsSuffix = ".logs";  ///< Of the folder, after the snapshots' prefix.
constexpr const char* kLogFile = "log.jsonl";

/// One number of an entry, under the name of its curve.
struct Scalar {
  enum class Kind { kLoss, kLearningRate, kTrainOutput, kTestOutput, kBreakdown };
  Kind kind;
  std::string tag;
  double value;
};

/// A training step, or a test.
struct LogEntry {
  int iteration = 0;
  double time = 0;              ///< Seconds since 1970.
  std::optional<int> test_net;  ///< A test has neither a loss nor a learning rate.
  double loss = 0;
  double learning_rate = 0;
  std::vector<Score> scores;

  /// Nothing, if the line is no entry.
  static std::optional<LogEntry> parse(std::string_view line);
  /// With its line end. An output of too many values to show is left out.
  std::string line() const;
  std::vector<Scalar> scalars() const;
};

/// Hands `take` each entry with its text, and returns the faults of the other lines. A last line
/// that is cut short is no fault: its writer was killed, or is at work.
std::vector<Diagnostic> read_log(const std::string& path,
                                 const std::function<void(LogEntry, std::string_view)>& take);

}  // namespace lungo

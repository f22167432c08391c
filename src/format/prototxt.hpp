// Nets and solvers as text. docs/prototxt.md describes the language.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "format/prototxt/settings.hpp"
#include "lungo/params.hpp"

namespace lungo {

/// Reads the files of one run. What it returns is expanded, checked against the schema and in
/// today's form. Every fault throws Error.
class PrototxtReader {
 public:
  /// `settings` is the text of --set, as in "a=1,b=x".
  explicit PrototxtReader(const std::string& settings = {}, bool ignore_unknown_fields = false);

  /// A NetParameter.
  Params read_net(const std::string& path);
  /// A SolverParameter. The nets written inside it are treated as read_net treats a file.
  Params read_solver(const std::string& path);
  /// Whichever of the two the file holds.
  Params read_net_or_solver(const std::string& path);

  /// `name` stands for the file in messages and relative paths.
  Params parse_net(const std::string& text, const std::string& name = "net.prototxt");
  Params parse_solver(const std::string& text, const std::string& name = "solver.prototxt");

  /// Throws for a setting that matched nothing. Call it after the last file is read.
  void require_settings_used() const;

  /// The outermost variables of the latest file that are numbers or single words, after `--set`.
  const std::map<std::string, std::string>& variables() const { return variables_; }

 private:
  prototxt::Settings settings_;
  std::map<std::string, std::string> variables_;
  bool ignore_unknown_fields_;
};

/// Plain prototxt that Caffe reads, with the fields in the order of their numbers.
std::string to_prototxt(const Params& params);

/// The names of the fields that the file gives, each once.
std::vector<std::string> given_fields(const Params& params);

/// The blocks that the net could have used, which a misspelt layer type may stand for.
std::vector<std::string> block_names(const Params& net);

}  // namespace lungo

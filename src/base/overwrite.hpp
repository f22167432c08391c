// The rule that every writer goes through: a file is replaced only if it is the writer's own
// earlier output and no input of the command, or if the user has passed `--overwrite`.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace lungo {

/// How a writer knows a file of its own. By default it knows none, and only creates.
struct Replaces {
  std::function<bool(const std::string& path)> is_own;
  bool even_if_read = false;

  /// An earlier output of the same kind, which has `signature` in its first bytes.
  static Replaces output_marked(std::string signature);
  /// Whatever is there: the caller keeps this file up to date, in a place that it has locked.
  static Replaces locked_file();
};

/// While it lives, the files that are read count as the command's inputs. A script or a program
/// has no command, and may save over what it has loaded.
class CommandFiles {
 public:
  explicit CommandFiles(bool overwrite);
  CommandFiles(const CommandFiles&) = delete;
  CommandFiles& operator=(const CommandFiles&) = delete;
  ~CommandFiles();
};

/// Readers call it. So does a verb, for an input that it will read only after it starts to write.
void note_input(const std::string& path);
bool is_input(const std::string& path);

/// Throws Error unless `path` is free, or the rule lets it be replaced. FileWriter asks too, so
/// this is for failing before long work, and for files that a library writes.
void require_replaceable(const std::string& path, const Replaces& replaces = {});

/// The first bytes of a file, or nothing. It does not make the file an input.
std::string peek_file(const std::string& path);

}  // namespace lungo

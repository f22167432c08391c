#include "flag_file.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <filesystem>
#include <sstream>

#include "base/text.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

bool names_this_program(const std::string& patterns) {
  std::istringstream words(patterns);
  for (std::string word; words >> word;) {
    const std::string pattern = std::filesystem::path(word).filename();
    for (const char* program : {"lungo", "caffe", "caffe.bin"}) {
      if (fnmatch(pattern.c_str(), program, 0) == 0) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<FlagLine> read_flag_file(const std::string& path) {
  constexpr Index kMostBytes = Index{1} << 20;
  Location at{read_text_file(path, "flag file", kMostBytes), 0, 1};
  std::istringstream lines(at.file->text);
  std::vector<FlagLine> flags;
  bool applies = true;
  bool follows_programs = false;
  for (std::string line; std::getline(lines, line);) {
    ++at.line;
    const std::string text(trimmed(line));
    if (text.empty() || text.starts_with('#')) continue;
    const bool is_flag = text.starts_with('-');
    if (is_flag) {
      if (applies) flags.push_back({text, at});
    } else if (text.find('=') != std::string::npos) {
      throw UsageError(at, "this is neither a flag nor the name of a program",
                       fmt::format("write `--{}`", visible(text)));
    } else {
      applies = (follows_programs && applies) || names_this_program(text);
    }
    follows_programs = !is_flag;
  }
  return flags;
}

}  // namespace lungo::tool

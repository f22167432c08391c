#include "command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>

#include "base/log.hpp"
#include "base/overwrite.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "command_line.hpp"
#include "flags.hpp"
#include "format/plugins.hpp"
#include "lungo/version.hpp"

namespace lungo::tool {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

bool asks_for_help(const std::string& word) {
  const std::string name = word.substr(word.starts_with("--") ? 1 : 0);
  return name == "-help" || name == "-helpfull" || name == "-helpshort" || word == "-h";
}

const Verb& find_verb(const std::string& name) {
  std::vector<std::string> names;
  for (const Verb& verb : verbs()) {
    if (verb.name == name) return verb;
    names.push_back(verb.name);
  }
  if (name == "track") throw UsageError("`track` is not a verb", "did you mean `predict --track`?");
  throw UsageError(fmt::format("`{}` is not a verb", name),
                   suggest(name == "val" ? "test" : name, names, "`lungo --help` lists them"));
}

void load_plugins() {
  load_plugins_from_environment();
  for (const std::string& name : split_list(FLAGS_plugin)) load_plugin(name);
}

int run_verb(const Verb& verb, const std::vector<std::string>& words) {
  if (std::any_of(words.begin(), words.end(), asks_for_help)) {
    fmt::print("{}", help_for(verb));
    return 0;
  }
  try {
    const Arguments arguments = apply_flags(verb, words);
    start_log("lungo");
    const CommandFiles files(FLAGS_overwrite);
    if (std::ranges::count(verb.flags, "plugin") > 0) load_plugins();
    verb.run(arguments);
  } catch (const UsageError& error) {
    fmt::print(stderr, "{}\nusage: lungo {} {}\n", error.what(), verb.name, verb.synopsis);
    return kBadUsage;
  }
  if (std::fflush(stdout) != 0) throw Error("cannot write the result to standard output");
  return 0;
}

int run_words(const std::vector<std::string>& words) {
  if (words.empty()) {
    fmt::print(stderr, "{}", general_help());
    return kBadUsage;
  }
  if (words[0] == "help" || asks_for_help(words[0])) {
    fmt::print("{}", words.size() > 1 ? help_for(find_verb(words[1])) : general_help());
    return 0;
  }
  if (words[0] == "--version" || words[0] == "-version") {
    fmt::print("lungo {}\n", LUNGO_VERSION);
    return 0;
  }
  return run_verb(find_verb(words[0]), {words.begin() + 1, words.end()});
}

}  // namespace

int run_command(const std::vector<std::string>& words) {
  std::signal(SIGXFSZ, SIG_IGN);  // The write fails instead, and is reported and cleared up.
  try {
    return run_words(words);
  } catch (const UsageError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return kBadUsage;
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const std::bad_alloc&) {
    std::fputs("error: this machine has run out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return kFailed;
}

}  // namespace lungo::tool

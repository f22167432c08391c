#include "command_line.hpp"

#include <fmt/core.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "base/files.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "flag_file.hpp"

namespace lungo::tool {
namespace {

// glog's, which every verb takes, as Caffe's tool does.
const std::vector<std::string> kLogFlags = {"alsologtoemail",
                                            "alsologtostderr",
                                            "colorlogtostderr",
                                            "colorlogtostdout",
                                            "drop_log_memory",
                                            "log_backtrace_at",
                                            "log_dir",
                                            "log_link",
                                            "log_prefix",
                                            "log_utc_time",
                                            "log_year_in_prefix",
                                            "logbuflevel",
                                            "logbufsecs",
                                            "logemaillevel",
                                            "logfile_mode",
                                            "logmailer",
                                            "logtostderr",
                                            "logtostdout",
                                            "max_log_size",
                                            "minloglevel",
                                            "stderrthreshold",
                                            "stop_logging_if_full_disk",
                                            "symbolize_stacktrace",
                                            "timestamp_in_logfile_name",
                                            "v",
                                            "vmodule"};
// gflags' own, which say where to find other flags, or which to pass over.
const std::vector<std::string> kParserFlags = {"flagfile", "fromenv", "tryfromenv", "undefok"};
// Caffe takes these with any verb. Only training heeds them, and they change no result.
const std::vector<std::string> kSignalFlags = {"sigint_effect", "sighup_effect"};
// Giving one of these again adds to its comma-separated list.
const std::vector<std::string> kListFlags = {"set",    "weights", "stage", "plugin",
                                             "rename", "keep",    "drop",  "cudnn_deny"};

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::optional<gflags::CommandLineFlagInfo> find_flag(const Verb& verb, const std::string& name) {
  gflags::CommandLineFlagInfo flag;
  const bool taken = contains(verb.flags, name) || contains(kLogFlags, name) ||
                     contains(kParserFlags, name) || contains(kSignalFlags, name);
  if (taken && gflags::GetCommandLineFlagInfo(name.c_str(), &flag)) return flag;
  return std::nullopt;
}

std::string with_homes_expanded(const std::string& list) {
  std::string result;
  for (const std::string& entry : split_list(list)) {
    if (!result.empty()) result += ',';
    result += expand_home(entry);
  }
  return result;
}

void set_flag(const gflags::CommandLineFlagInfo& flag, std::string value) {
  value = flag.name == "weights" || flag.name == "plugin" ? with_homes_expanded(value)
                                                          : expand_home(value);
  // An unset shell variable must not turn fine-tuning or resuming into training from scratch.
  if (value.empty() && (flag.name == "weights" || flag.name == "snapshot")) {
    throw UsageError(fmt::format("`--{}` is empty", flag.name), "give it a file, or leave it out");
  }
  if (contains(kListFlags, flag.name) && !flag.current_value.empty()) {
    value = flag.current_value + "," + value;
  }
  if (flag.name == "data" && !flag.current_value.empty()) {
    throw UsageError("`--data` names one dataset, and is given twice",
                     "join them first, as in `lungo convert one other joined --split=all`");
  }
  if (gflags::SetCommandLineOption(flag.name.c_str(), value.c_str()).empty()) {
    const char* kind = flag.type == "double" ? "a number" : "a whole number";
    throw UsageError(fmt::format("`--{}` takes {}, not `{}`", flag.name,
                                 flag.type == "bool" ? "true or false" : kind, value));
  }
}

// The flag that a file like this one is for, if the verb has one.
std::string advice_for_stray(const Verb& verb, const std::string& word) {
  std::vector<std::string> flags = {"solver", "model"};
  if (word.find(".caffemodel") != std::string::npos) flags = {"weights"};
  if (word.ends_with(".solverstate")) flags = {"snapshot"};
  if (word.find("solver") == std::string::npos) std::reverse(flags.begin(), flags.end());
  if (const std::size_t equals = word.find('='); equals != std::string::npos) {
    if (contains(verb.flags, word.substr(0, equals)))
      return fmt::format("did you mean `--{}`?", word);
    flags = {"set"};
  } else if (word.find('.') == std::string::npos) {
    flags.insert(flags.begin(), "data");
  }
  for (const std::string& flag : flags) {
    if (contains(verb.flags, flag) &&
        (contains(kListFlags, flag) || !flag_was_given(flag.c_str()))) {
      return fmt::format("did you mean `--{}={}`?", flag, word);
    }
  }
  return "";
}

void check_argument_count(const Verb& verb, const Arguments& arguments) {
  const auto count = static_cast<int>(arguments.size());
  if (count < verb.min_arguments) {
    throw UsageError(fmt::format("`lungo {}` needs {}, and got {}", verb.name,
                                 counted(verb.min_arguments, "argument"), count));
  }
  if (count > verb.max_arguments) {
    const std::string& stray = arguments[verb.max_arguments];
    throw UsageError(fmt::format("unexpected argument `{}`", stray), advice_for_stray(verb, stray));
  }
}

struct FlagWord {
  explicit FlagWord(const std::string& word) {
    const std::string text = word.substr(word.starts_with("--") ? 2 : 1);
    const std::size_t equals = text.find('=');
    name = text.substr(0, equals);
    std::replace(name.begin(), name.end(), '-', '_');
    if (equals != std::string::npos) value = text.substr(equals + 1);
  }

  std::string name;
  std::optional<std::string> value;
};

// People come with Ultralytics' names.
std::string help_for_unknown(const std::string& flag, const Verb& verb) {
  static const std::map<std::pair<std::string, std::string>, std::string> kOwnWords = {
      {{"train", "imgsz"}, "--set=size=N"}, {{"train", "batch"}, "--set=batch=N"},
      {{"train", "device"}, "--gpu=N"},     {{"train", "resume"}, "lungo train RUN"},
      {{"predict", "conf"}, "--threshold"}, {{"predict", "imgsz"}, "--resize=WxH"},
      {{"predict", "device"}, "--gpu=N"},   {{"predict", "iou"}, "--nms"},
      {{"predict", "classes"}, "--keep"},   {{"predict", "max_det"}, "--max_detections"},
      {{"predict", "save"}, "--out=DIR"},   {{"predict", "save_txt"}, "--to=yolo"},
      {{"predict", "tracker"}, "--track"}};
  const auto own = kOwnWords.find({verb.name, flag});
  return own == kOwnWords.end() ? suggest(flag, verb.flags, "")
                                : fmt::format("did you mean `{}`?", own->second);
}

class FlagSetter {
 public:
  explicit FlagSetter(const Verb& verb) : verb_(verb) {}

  bool lacks_value(const FlagWord& word) const {
    const auto flag = find_flag(verb_, word.name);
    return flag && flag->type != "bool" && !word.value;
  }

  void apply(const FlagWord& word, const Location& at = {}) {
    const auto& [name, value] = word;
    if (lacks_value(word)) throw UsageError(at, fmt::format("`--{}` needs a value", name));
    if (contains(kParserFlags, name)) {
      for (const std::string& entry : split_list(*value)) apply_parser_flag(name, entry, at);
    } else if (const auto flag = find_flag(verb_, name)) {
      set_flag(*flag, value.value_or("true"));
    } else if (const auto negated = find_flag(verb_, name.starts_with("no") ? name.substr(2) : "");
               negated && negated->type == "bool" && !value) {
      set_flag(*negated, "false");
    } else {
      unknown_.emplace_back(name, at);
    }
  }

  // At the end, since `--undefok` may follow the flags that it excuses.
  void require_all_known() const {
    for (const auto& [name, at] : unknown_) {
      if (contains(excused_, name)) continue;
      throw UsageError(at, fmt::format("`lungo {}` has no flag `--{}`", verb_.name, visible(name)),
                       help_for_unknown(name, verb_));
    }
  }

 private:
  void apply_parser_flag(const std::string& name, const std::string& entry, const Location& at) {
    constexpr int kMostSources = 100;
    if (name == "undefok") {
      const std::string excused = FlagWord("--" + entry).name;
      excused_.insert(excused_.end(), {excused, "no" + excused});
    } else if (++sources_ > kMostSources) {
      throw UsageError(at, fmt::format("`--{}={}` leads back to itself", name, entry),
                       fmt::format("take flags from at most {} files and variables", kMostSources));
    } else if (name == "flagfile") {
      for (const FlagLine& line : read_flag_file(expand_home(entry)))
        apply(FlagWord(line.text), line.at);
    } else if (const char* value = std::getenv(("FLAGS_" + entry).c_str())) {
      apply(FlagWord(fmt::format("--{}={}", entry, value)), at);
    } else if (name == "fromenv") {
      throw UsageError(at, fmt::format("`--fromenv` needs the variable FLAGS_{}", entry),
                       "set it, or use `--tryfromenv`");
    }
  }

  const Verb& verb_;
  std::vector<std::pair<std::string, Location>> unknown_;
  std::vector<std::string> excused_;
  int sources_ = 0;
};

}  // namespace

Arguments apply_flags(const Verb& verb, const std::vector<std::string>& words) {
  Arguments arguments;
  FlagSetter setter(verb);
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      arguments.insert(arguments.end(), word + 1, words.end());
      break;
    }
    if (word->size() < 2 || word->front() != '-') {
      arguments.push_back(expand_home(*word));
      continue;
    }
    FlagWord flag(*word);
    if (setter.lacks_value(flag) && word + 1 != words.end()) flag.value = *++word;
    setter.apply(flag);
  }
  setter.require_all_known();
  check_argument_count(verb, arguments);
  return arguments;
}

std::string help_for(const Verb& verb) {
  std::string text =
      fmt::format("{}\n\nUsage: lungo {} {}\n\n", verb.summary, verb.name, verb.synopsis);
  for (const std::string& name : verb.flags) {
    const gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name.c_str());
    const std::string usual = flag.type == "double"
                                  ? fmt::format("{}", std::stod(flag.default_value))
                                  : flag.default_value;
    const bool worth_saying = !usual.empty() && usual != "0" && usual != "false";
    text += fmt::format("  --{:<22} {}{}\n", name, flag.description,
                        worth_saying ? fmt::format(" (default: {})", usual) : "");
  }
  return text + fmt::format("{}Example: {}\n", verb.flags.empty() ? "" : "\n", verb.example);
}

std::string general_help() {
  std::string text =
      "Trains and runs networks described in Caffe's prototxt.\n\n"
      "Usage: lungo VERB [flags]\n\n";
  for (const Verb& verb : verbs()) text += fmt::format("  {:<14} {}\n", verb.name, verb.summary);
  return text + "\n`lungo VERB --help` shows a verb's flags and an example.\n";
}

}  // namespace lungo::tool

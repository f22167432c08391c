#include "model_argument.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/overwrite.hpp"
#include "data/image.hpp"
#include "flags.hpp"
#include "net_flags.hpp"
#include "video/video.hpp"

namespace lungo::tool {
namespace {

[[noreturn]] void refuse_for_flag(const std::string& word, const char* flag) {
  throw UsageError(fmt::format("unexpected argument `{}`", word),
                   fmt::format("did you mean `--{}={}`?", flag, word));
}

}  // namespace

void refuse_stray(const std::string& word, bool takes_solver) {
  std::error_code ignored;
  if (word.starts_with("model=") && !std::filesystem::exists(word, ignored))
    throw UsageError(fmt::format("unexpected argument `{}`", word),
                     "give the model by itself, and flags as `--name=value`");
  if (word.find('=') != std::string::npos && !std::filesystem::exists(word, ignored))
    refuse_for_flag(word, "set");
  if (word.ends_with(".solverstate") && takes_solver) refuse_for_flag(word, "snapshot");
  if (word.ends_with(".prototxt")) {
    refuse_for_flag(word,
                    takes_solver && word.find("solver") != std::string::npos ? "solver" : "model");
  }
  if (FLAGS_model.empty() && FLAGS_solver.empty()) return;
  if (word.find(".caffemodel") != std::string::npos) refuse_for_flag(word, "weights");
  throw UsageError(
      fmt::format("unexpected argument `{}`", word),
      fmt::format("give either that or `--{}`", FLAGS_model.empty() ? "solver" : "model"));
}

TrainedModel take_model(Arguments& arguments) {
  if (arguments.empty() && FLAGS_model.empty() && FLAGS_weights.empty())
    throw UsageError("the model is missing", "give a run's folder or a model file");
  const bool names_run = FLAGS_model.empty() && !arguments.empty() && is_run_folder(arguments[0]);
  if (!names_run && (!FLAGS_model.empty() || !FLAGS_weights.empty())) {
    for (const char* flag : {"model", "weights"}) require_flag(flag);
    return pair_up(read_model(), weights_in_flag());
  }
  const std::string path = arguments[0];
  arguments.erase(arguments.begin());
  refuse_stray(path, false);
  if (std::error_code ignored; std::filesystem::is_regular_file(path, ignored) &&
                               image_format(peek_file(path)) != ImageFormat::kUnknown)
    throw UsageError(fmt::format("`{}` is an image", path), "give the run or the model file first");
  if (video::names_video(path))
    throw UsageError(fmt::format("`{}` is a video", video::shown_name(path)),
                     "give the run or the model file first");
  return open_model(path, FLAGS_set, FLAGS_ignore_unknown_fields, weights_in_flag());
}

TrainedModel only_model(Arguments arguments) {
  if (!arguments.empty()) refuse_stray(arguments[0], false);
  return take_model(arguments);
}

}  // namespace lungo::tool

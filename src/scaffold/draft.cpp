#include "scaffold/draft.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <filesystem>

#include "base/log.hpp"
#include "base/number.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "format/prototxt/schema.hpp"
#include "format/pytorch/yolo_net.hpp"
#include "format/run_names.hpp"
#include "scaffold/anchors.hpp"
#include "scaffold/priors.hpp"

namespace lungo::scaffold {
namespace {

namespace fs = std::filesystem;

// A small dataset learns sooner in more, smaller steps, but BatchNorm needs a few images.
constexpr Index kLeastStepsInEpoch = 32;
constexpr double kSmallestBatch = 8;
constexpr double kSmallestExtraPrior = 4;
constexpr double kImagesInShortRun = 100'000;
constexpr double kImagesInLongRun = 640'000;
constexpr double kFewEpochs = 15;
constexpr double kManyEpochs = 75;
constexpr double kTestsInRun = 20;
constexpr double kSnapshotsInRun = 5;

// These follow the data and the length of the run, and no weight has learnt with them.
constexpr std::array kFittedAnew = {
    "classes",    "train_data", "test_data",  "label_map",    "batch",    "test_batch",
    "synthetic",  "masks",      "pretrained", "negatives",    "zoom_out", "least_crop",
    "iou_thresh", "zoom",       "colour",     "mosaic_until", "min_area", "erase"};

bool any_declares(const Texts& files, const std::string& variable) {
  return std::ranges::any_of(
      files, [&](const auto& file) { return TemplateFile(file.second).has(variable); });
}

bool is_box_size(const std::string& variable) {
  return variable.find("prior") != std::string::npos ||
         variable.find("anchor") != std::string::npos;
}

}  // namespace

Draft::Draft(TemplateFile net, const std::string& folder, const std::string& imports_folder)
    : net_(std::move(net)),
      solver_(TemplateFile::read(fs::path(folder) / kSolverFile)),
      net_imports_(net_.imports(imports_folder)),
      solver_imports_(solver_.imports(imports_folder)) {
  if (!has("classes") || !has("train_data") || !has("train_records")) {
    throw Error(
        fmt::format("`{}` was not made by `lungo new`, so it cannot be fitted to other data",
                    folder),
        "change its prototxt yourself, and start from its weights with `--weights`");
  }
  for (const auto& [field, value] :
       {std::pair("keep_last:", " 2"), std::pair("test_each_record_once:", " true")}) {
    if (solver_.text().find(field) == std::string::npos) solver_.set_line(field, value);
  }
}

Draft::Draft(const ZooModel& model)
    : Draft(TemplateFile::read(fs::path(model.folder) / kNetFile), model.folder, required_zoo()) {
  for (const auto& [name, value] : model.variables) set(name, literal_for(value));
}

Draft::Draft(const std::string& net_text, const ZooModel& solver_of)
    : Draft(TemplateFile(net_text), solver_of.folder, required_zoo()) {}

Draft::Draft(const std::string& run)
    : Draft(TemplateFile::read(fs::path(run) / kNetFile), run, run) {
  solver_.set_line("net:", fmt::format(" \"${{here}}/{}\"", kNetFile));
  if (solver_.rest_of_line("snapshot_prefix: \"${snapshots}/").empty())
    solver_.set_line("snapshot_prefix:", " \"${here}/\"");
  set("workers", 1);
  NamedValues variables;
  for (const std::string& name : net_.variables()) variables[name] = *word(name);
  const std::optional<ZooModel> model = net_name() == pytorch::kImportedYolo
                                            ? zoo_model(kModelForImports)
                                            : zoo_model_of_net(net_name(), variables);
  if (!model) return;
  const Draft original(*model);
  for (const char* name : kFittedAnew) {
    if (const std::optional<std::string> value = original.net_.value(name)) set(name, *value);
  }
  for (const char* name : {"epochs", "warmup_epochs"}) set(name, *original.solver_.value(name));
}

std::optional<double> Draft::number(const std::string& variable) const {
  return net_.has(variable) ? net_.number(variable) : solver_.number(variable);
}

std::optional<std::string> Draft::word(const std::string& variable) const {
  std::optional<std::string> value = (net_.has(variable) ? net_ : solver_).value(variable);
  if (value) std::erase(*value, '"');
  return value;
}

double Draft::epochs_in(Index steps) const {
  if (!chosen_.contains("max_iter")) return number("epochs").value_or(0);
  const double in_epoch = std::ceil(number("train_records").value_or(1) /
                                    (number("batch").value_or(1) * number("workers").value_or(1)));
  return std::round(100 * static_cast<double>(steps) / in_epoch) / 100;
}

bool Draft::is_model_of(const EarlierModel& earlier) const {
  const auto scale = earlier.variables.find("scale");
  return earlier.net_name == net_name() &&
         (scale == earlier.variables.end() || word("scale") == scale->second);
}

bool Draft::choose_field(const std::string& field, const std::string& value) {
  const prototxt::MessageType& solver = prototxt::message_type("SolverParameter");
  if (!prototxt::has_scalar_field(solver, field)) return false;
  const bool is_enum = field.starts_with("solver_") || field == "snapshot_format";
  const std::string literal = is_enum ? visible(value) : literal_for(value);
  if (!chosen_.insert(field).second && prototxt::has_repeated_field(solver, field)) {
    solver_.append(fmt::format("{}: {}\n", field, literal));
  } else {
    solver_.set_line(field + ":", " " + literal);
  }
  return true;
}

void Draft::choose(const std::string& variable, const std::string& value) {
  const bool was_declared = has(variable);
  if (variable == "masks" && value != "false" && !was_declared)
    throw Error("this model cannot give masks", "choose one with `-seg` after its name");
  if ((variable == "batch" || variable == "test_batch") &&
      parse_number<double>(value).value_or(1) < 1)
    throw Error(fmt::format("`{}` is {}", variable, value),
                "make it 1 or more, or leave it to be fitted");
  if (any_declares(net_imports_, variable)) net_.declare(variable);
  if (any_declares(solver_imports_, variable)) solver_.declare(variable);
  if (!has(variable)) {
    if (choose_field(variable, value)) return;
    std::vector<std::string> known = net_.variables();
    for (const std::string& name : solver_.variables()) {
      if (!net_.has(name)) known.push_back(name);
    }
    throw Error(fmt::format("the model has no variable `{}`", visible(variable)),
                suggest(variable, known, "name a variable, or a field of the solver"))
        .with_note("it has " + quoted_list(known, "and"));
  }
  const bool is_number = std::isfinite(parse_number<double>(value).value_or(NAN));
  if (was_declared && number(variable) && !is_number)
    throw Error(fmt::format("`{}` takes a number, not `{}`", variable, visible(value)));
  chosen_.erase(variable);
  inherited_.erase(variable);
  set(variable, literal_for(value));
  chosen_.insert(variable);
}

void Draft::set(const std::string& variable, const std::string& literal) {
  if (chosen_.contains(variable) || inherited_.contains(variable)) return;
  net_.set(variable, literal);
  solver_.set(variable, literal);
}

void Draft::set(const std::string& variable, double value) {
  set(variable, fmt::format("{:.10g}", value));
}

void Draft::fit_classes_and_input(const Survey& train) {
  const auto classes = static_cast<double>(train.class_names.size() - (train.annotated ? 1 : 0));
  set("classes", classes);
  if (number("classes") < classes) {
    throw Error(fmt::format("`classes` is set to {}, and `{}` has {}", *number("classes"),
                            train.path, classes),
                "leave it out of `--set`");
  }
  if (const double size = number("size").value_or(0); has_anchors() && std::fmod(size, 32) != 0) {
    throw Error(fmt::format("`size` is {}, and this model needs a multiple of 32", size),
                fmt::format("use {}", 32 * std::ceil(size / 32)));
  }
  if (!train.annotated) fit_crop(train);
}

// A Data layer crops and does not resize, so the input follows the stored images.
void Draft::fit_crop(const Survey& train) {
  constexpr int kShownEighths = 7;  // As 224 of 256.
  if (number("size") > train.shortest_side) inherited_.erase("size");
  const auto usual = static_cast<int>(number("size").value_or(0));
  const int side = train.shortest_side;
  set("size", side <= usual || train.sizes_differ ? std::min(side, usual)
                                                  : std::max(usual, side * kShownEighths / 8));
  set("mean", std::round(10.0 * train.mean) / 10);
  set("deviation", std::round(10.0 * train.deviation) / 10);
  if (!train.sizes_differ && side <= 2 * usual) return;
  log_warning({fmt::format("the images of `{}` {}, and a classifier crops them without resizing",
                           train.path, train.sizes_differ ? "differ in size" : "are large"),
               {},
               {},
               fmt::format("convert them with `--resize={}`", usual * 8 / kShownEighths)});
}

void Draft::fit_schedule(const Survey& train, const Survey& test) {
  const auto records = static_cast<double>(train.records);
  const auto for_enough_steps = static_cast<double>(
      std::bit_floor(static_cast<std::uint64_t>(train.records / kLeastStepsInEpoch)));
  set("train_records", records);
  set("test_records", static_cast<double>(test.records));
  set("batch",
      std::min({number("batch").value_or(1), std::max(for_enough_steps, kSmallestBatch), records}));
  set("test_batch", std::min(number("test_batch").value_or(1), static_cast<double>(test.records)));

  const double epochs = number("epochs").value_or(1);
  set("warmup_epochs", std::min(number("warmup_epochs").value_or(0), epochs / 10));
  set("test_epochs", std::ceil(epochs / kTestsInRun));
  set("snapshot_epochs", std::ceil(epochs / kSnapshotsInRun));
  set("snapshots", "\"${here}\"");
}

// The paper's augmentation needs many steps to repay. And a fresh net that sees only the hardest
// negatives gives every prior the same score for its first thousand steps or so.
void Draft::fit_to_length_of_run(bool from_scratch) {
  const double images = number("epochs").value_or(0) * number("train_records").value_or(0);
  set("long_run", images > kImagesInLongRun ? "true" : "false");
  if (images > kImagesInShortRun) return;
  set("iou_thresh", 0.5);  // Fitted anchors can be so alike that the best of them is a toss-up.
  set("zoom_out", 1.25);
  set("least_crop", 0.7);
  if (from_scratch) set("negatives", 30);
}

// Strong augmentation only repays once the images have been seen often enough to be learnt by
// heart.
void Draft::fit_augmentation() {
  const double strength = std::clamp(
      (number("epochs").value_or(0) - kFewEpochs) / (kManyEpochs - kFewEpochs), 0.0, 1.0);
  const auto between = [&](double mild, double full) {
    return std::round(100 * std::lerp(mild, full, strength)) / 100;
  };
  set("zoom", between(0.2, 0.5));
  set("colour", between(0.4, 1));
  set("mosaic_until", between(0.4, 0.9));
  set("min_area", between(0.8, 0.35));
  set("erase", between(0, 0.1));
}

// Weights that know the classes need only a nudge. Others need to go a certain way, which takes
// longer steps if there are few.
void Draft::fit_learning_rate(Start start) {
  constexpr double kGentle = 3e-4;
  constexpr double kUsual = 7e-4;
  constexpr double kHighest = 2e-3;
  constexpr double kStepsAtHighest = 500;
  const double steps = number("epochs").value_or(1) * number("train_records").value_or(1) /
                       number("batch").value_or(1);
  double rate = std::clamp(kHighest * std::sqrt(kStepsAtHighest / steps), kUsual, kHighest);
  if (start != Start::kOtherClasses) rate = start == Start::kNothing ? kHighest : kGentle;
  set("adam_rate", fmt::format("{:.2g}", rate));
}

std::vector<double> Draft::series(const std::string& stem) const {
  std::vector<double> values;
  while (const std::optional<double> value = net_.number(stem + std::to_string(values.size())))
    values.push_back(*value);
  return values;
}

void Draft::fit_boxes(const Survey& train) {
  if (const std::vector<double> usual = series("prior"); has("extra_prior")) {
    // Its first map is coarse already, so larger objects must not be pushed on to the next.
    const double small = std::max(small_object_size(train.objects), kSmallestExtraPrior);
    if (small < usual.front() * 0.75) set("extra_prior", std::round(10 * small) / 10);
  } else if (!usual.empty()) {
    int level = 0;
    for (const double size : fitted_prior_sizes(usual, train.objects))
      set(fmt::format("prior{}", level++), size);
  }
  if (const auto count = static_cast<int>(series("anchor_width").size()); count > 0) {
    int index = 0;
    for (const Box& anchor :
         fitted_anchors(train.objects, count, static_cast<float>(number("size").value_or(1)))) {
      set(fmt::format("anchor_width{}", index), std::round(10.0 * anchor.xmax) / 10);
      set(fmt::format("anchor_height{}", index++), std::round(10.0 * anchor.ymax) / 10);
    }
    set("first_anchor", 0);
  }
}

bool Draft::inherit(const EarlierModel& earlier) {
  const bool is_same_model = !earlier.variables.empty() && is_model_of(earlier);
  std::vector<std::string> names = net_.variables();
  const auto is_known = [&](const std::string& name) { return earlier.variables.contains(name); };
  std::erase_if(names, [&](const std::string& name) {
    return is_same_model ? !is_known(name) || std::ranges::count(kFittedAnew, name) > 0
                         : !is_box_size(name);
  });
  if (names.empty() || !std::ranges::all_of(names, is_known)) return false;
  for (const std::string& name : names) {
    set(name, literal_for(earlier.variables.at(name)));
    inherited_.insert(name);
  }
  return true;
}

void Draft::start_from(const std::string& weights_file) {
  set("pretrained", "true");
  solver_.set_line("weights:", fmt::format(" \"${{here}}/{}\"", weights_file));
}

Draft Draft::with_one_more_class() const {
  Draft wider = *this;
  wider.choose("classes", fmt::format("{}", number("classes").value_or(0) + 1));
  return wider;
}

Params Draft::read_net(PrototxtReader& reader) const {
  return reader.parse_net(net_.text(), fs::path(required_zoo()) / kNetFile);
}

Texts Draft::texts() const {
  Texts texts = net_imports_;
  texts.insert(solver_imports_.begin(), solver_imports_.end());
  texts[kNetFile] = net_.text();
  texts[kSolverFile] = solver_.text();
  return texts;
}

}  // namespace lungo::scaffold

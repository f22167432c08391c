#include "scaffold/new_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/signals.hpp"
#include "base/temporary_folder.hpp"
#include "base/text.hpp"
#include "data/database_writer.hpp"
#include "data/label_map.hpp"
#include "format/hub.hpp"
#include "format/prototxt.hpp"
#include "format/pytorch/checkpoint.hpp"
#include "format/run_names.hpp"
#include "scaffold/checkpoint_model.hpp"
#include "scaffold/staged_data.hpp"
#include "scaffold/starting_model.hpp"
#include "train/solver.hpp"

namespace lungo::scaffold {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFirstWeights = "initial.caffemodel";
constexpr const char* kMadeBy = "# Made for: ";

void require_kind(const Draft& draft, const std::string& model, const Survey& data) {
  if (draft.detects() == data.annotated) return;
  throw Error(fmt::format(fmt::runtime(data.annotated
                                           ? "`{}` is a classifier, and `{}` has images with boxes"
                                           : "`{}` is a detector, and `{}` has no boxes"),
                          model, data.path),
              "choose another model from the list that `lungo new` prints");
}

void require_usable_labels(const Survey& train, const Survey& test) {
  const std::vector<std::string>& known = train.class_names;
  if (train.annotated && train.objects.empty()) {
    throw Error(fmt::format("`{}` has no object to learn from", train.path),
                "look at it with `lungo inspect`");
  }
  for (std::size_t label = 0; label < test.class_names.size(); ++label) {
    const bool are_named = train.has_names && test.has_names;
    if (label < known.size() && (!are_named || known[label] == test.class_names[label])) continue;
    throw Error(
        fmt::format("label {} is `{}` in `{}`, and {} in `{}`", label,
                    visible(test.class_names[label]), test.path,
                    label < known.size() ? fmt::format("`{}`", visible(known[label])) : "absent",
                    train.path),
        "convert both from one dataset with `--split`, or with the same `--classes`");
  }
}

// The draft's nets, built from a folder of their own.
class Rehearsal {
 public:
  Rehearsal(Draft draft, const RunOptions& options) : device_(open_cpu({})) {
    draft.set("train_data", string_literal(fs::absolute(options.train)));
    draft.set("test_data", string_literal(fs::absolute(options.test)));
    draft.set("label_map", string_literal(""));
    write_texts(folder_.path(), draft.texts());
    PrototxtReader reader;
    solver_.emplace(reader.read_solver(fs::path(folder_.path()) / kSolverFile), reader, *device_,
                    SolverOptions{});
  }

  const Solver& solver() const { return *solver_; }
  const std::vector<LayerWeights>& layers() const { return solver_->model().net().graph().layers; }

 private:
  TemporaryFolder folder_;
  std::unique_ptr<Backend> device_;
  std::optional<Solver> solver_;
};

std::vector<std::string> without_background(const std::vector<std::string>& names, bool detects) {
  return {names.begin() + (detects && !names.empty() ? 1 : 0), names.end()};
}

// Returns a copy of the file, with its heads' rows in the order of the new classes.
std::string with_classes_matched(const std::string& path, const ClassChange& change,
                                 const Rehearsal& rehearsal, const Rehearsal& wider,
                                 const TemporaryFolder& scratch) {
  StoredWeights weights = read_weights(path);
  match_classes(weights, change, rehearsal.layers(), wider.layers());
  std::string matched = fs::path(scratch.path()) / fs::path(path).filename();
  write_weights(matched, weights);
  const auto is_known = [&](const std::string& name) {
    return std::ranges::count(change.before, name) > 0;
  };
  log_info(fmt::format("The heads keep what they have learnt of {} of the {} classes, by name",
                       std::ranges::count_if(change.now, is_known), change.now.size()));
  return matched;
}

struct FirstLayers {
  StoredWeights weights;
  bool have_heads = false;
  bool is_whole = false;
};

FirstLayers load_first_layers(const Draft& draft, const RunOptions& options,
                              const EarlierModel& earlier, const Survey& train) {
  const Rehearsal rehearsal(draft, options);
  const ClassChange change{without_background(earlier.data.stored_class_names, draft.detects()),
                           without_background(train.class_names, draft.detects()),
                           static_cast<Index>(draft.number("classes").value_or(0))};
  const TemporaryFolder scratch;
  std::vector<std::string> files = options.weights;
  if (train.has_names && !change.before.empty() && change.before != change.now) {
    files.back() = with_classes_matched(files.back(), change, rehearsal,
                                        Rehearsal(draft.with_one_more_class(), options), scratch);
  }
  const Model& model = rehearsal.solver().model();
  const MatchedWeights matched = match_weights(model, files, OnMismatch::kLeaveFresh);
  log_report(matched.report);
  if (matched.report.loaded.empty()) {
    throw Error(fmt::format("no layer in {} has the shape that `{}` gives it",
                            quoted_list(options.weights), options.model),
                "use weights of this model, or of its backbone");
  }
  if (matched.report.mismatched.size() > matched.report.loaded.size() &&
      pytorch::is_checkpoint(options.weights.back())) {
    throw Error(
        fmt::format("most layers in `{}` have other shapes than in `{}`", options.weights.back(),
                    options.model),
        "give a checkpoint of this scale, saved before `fuse()`; or a whole model, in place "
        "of the zoo's name");
  }
  // For other classes, SSD keeps the layers that predict its boxes, and YOLO does not.
  const std::size_t renewable = draft.has_anchors() ? 0 : matched.report.mismatched.size();
  return {loaded_layers(model, matched), matched.report.fresh.size() == renewable,
          matched.report.fresh.empty()};
}

// Returns what it starts from.
std::optional<StoredWeights> fit_draft(Draft& draft, const RunOptions& options,
                                       const EarlierModel& earlier, const Survey& train,
                                       const Survey& test) {
  const bool knows_boxes = draft.inherit(earlier);
  if (knows_boxes && draft.has_box_sizes())
    log_info(
        fmt::format("The priors or anchors of {} go with it", visible(options.weights.back())));
  if (!train.has_masks && draft.word("masks") == "true") {
    log_info(fmt::format("{} has no masks, so the model learns only boxes", visible(train.path)));
    draft.set("masks", "false");
  }
  draft.fit_classes_and_input(train);
  draft.fit_schedule(train, test);
  draft.fit_to_length_of_run(options.weights.empty());
  draft.fit_augmentation();
  if (options.weights.empty()) {
    draft.fit_learning_rate(Draft::Start::kNothing);
    if (draft.detects()) draft.fit_boxes(train);
    return std::nullopt;
  }
  if (!earlier.net_name.empty() && !draft.is_model_of(earlier) &&
      pytorch::is_checkpoint(options.weights.back())) {
    log_warning({fmt::format("`{}` is another model than `{}`, so only some of its layers fit",
                             options.weights.back(), options.model),
                 {},
                 {},
                 "to train the checkpoint's own net, give it in place of the model"});
  }
  FirstLayers first = load_first_layers(draft, options, earlier, train);
  draft.start_from(kFirstWeights);
  const bool knows_classes = first.is_whole && train.has_names &&
                             std::ranges::all_of(train.class_names, [&](const std::string& name) {
                               return name == train.class_names[0] ||
                                      std::ranges::count(earlier.data.stored_class_names, name) > 0;
                             });
  draft.fit_learning_rate(knows_classes ? Draft::Start::kTheseClasses
                                        : Draft::Start::kOtherClasses);
  // Heads that come trained have learnt their boxes.
  if (draft.detects() && !first.have_heads && !knows_boxes) draft.fit_boxes(train);
  if (first.have_heads && !knows_boxes && draft.has_box_sizes()) {
    log_warning({"the trained heads are taken to have learnt the published priors or anchors",
                 {},
                 {},
                 "if they come from a run of Lungo 0.1, keep its net.prototxt beside them"});
  }
  return std::move(first.weights);
}

// Its prototxt and its data must not change under a run that is training.
std::shared_ptr<FileLock> lock_earlier_run(const fs::path& folder) {
  std::string prefix;
  try {
    prefix = snapshot_prefix_of(PrototxtReader().read_solver(folder / kSolverFile));
  } catch (const Error&) {
    return nullptr;  // There is none, or nothing can be training it.
  }
  if (!fs::exists(parent_folder(prefix))) return nullptr;
  if (std::shared_ptr<FileLock> lock = FileLock::try_lock(prefix)) return lock;
  throw Error(fmt::format("{} is training in `{}`", FileLock::holder_of(prefix), folder.string()),
              "wait for it or stop it, or choose another `--out`");
}

ImageNeeds needs_of(const Draft& draft, const EarlierModel& earlier) {
  const bool is_same_model = draft.is_model_of(earlier);
  return {is_same_model ? earlier.data.stored_shape : Shape{},
          draft.detects() ? 0 : static_cast<int>(draft.number("size").value_or(0)),
          earlier.data.pixel_range};
}

// The zoo's name would win, and the run start without the weights that were just imported.
void refuse_ambiguous_model(const RunOptions& options) {
  const std::string& name = options.model;
  if (!options.weights.empty() || !is_zoo_model(name) || !awaits_data(name)) return;
  throw Error(fmt::format("`{}` names both an imported folder and a model of the zoo", name),
              fmt::format("write `./{}` to start from the folder's weights, or rename the folder "
                          "to start from nothing",
                          name));
}

}  // namespace

RunSummary new_run(RunOptions options) {
  refuse_ambiguous_model(options);
  auto [draft, own_weights, earlier_one] = starting_model(options.model);
  if (!own_weights.empty()) {
    if (!options.weights.empty()) {
      throw Error(fmt::format("`{}` brings its own weights", options.model),
                  "leave `--weights` out, or name a model of the zoo");
    }
    options.weights = {own_weights};
  }
  const fs::path folder = options.folder;
  std::vector<std::string> others = options.data ? StagedData::files() : std::vector<std::string>{};
  others.insert(others.end(), {kLabelMapFile, kFirstWeights});
  require_room(folder, draft.texts(), others);
  const std::shared_ptr<FileLock> lock = lock_earlier_run(folder);
  const prototxt::Settings settings(options.settings);
  for (const auto& setting : settings.all()) draft.choose(setting.name, setting.value);
  if (options.epochs) draft.choose("epochs", fmt::format("{}", *options.epochs));
  if (const std::string backbone = draft.word("backbone").value_or("none");
      options.weights.empty() && backbone != "none")
    options.weights = {local_weights(backbone)};
  for (const std::string& file : options.weights) require_path(file, "weights file");
  if (!earlier_one && !options.weights.empty()) earlier_one = model_behind(options.weights.back());
  const EarlierModel earlier = earlier_one.value_or(EarlierModel{});

  std::optional<StagedData> converted;
  if (options.data) {
    convert_for_training(*options.data, needs_of(draft, earlier),
                         converted.emplace(folder).folder());
    options.train = converted->folder() / kTrainDatabase;
    options.test = converted->folder() / kTestDatabase;
  }
  Survey train = survey(options.train);
  Survey test = survey(options.test);
  if (options.data) train.path = test.path = options.data->path;
  require_kind(draft, options.model, train);
  require_kind(draft, options.model, test);
  require_usable_labels(train, test);
  const std::optional<StoredWeights> first_weights =
      fit_draft(draft, options, earlier, train, test);
  const Rehearsal rehearsal(draft, options);

  draft.set("label_map", fmt::format("\"${{here}}/{}\"", kLabelMapFile));
  for (const auto& [variable, given, own] :
       {std::tuple("train_data", options.train, kTrainDatabase),
        std::tuple("test_data", options.test, kTestDatabase)}) {
    draft.set(variable,
              converted ? fmt::format("\"${{here}}/{}\"", own) : path_literal(given, folder));
  }
  draft.set_solver_line(kMadeBy, visible(options.command));
  Texts texts = draft.texts();
  if (draft.detects()) texts[kLabelMapFile] = label_map_text(train.class_names);

  require_room(folder, texts, others);  // Hours may have passed.
  require_writable_folder(folder, "the output folder");
  const SignalsBlocked all_or_nothing;
  if (first_weights) write_weights(folder / kFirstWeights, *first_weights);
  if (converted) converted->publish();
  write_texts(folder, texts);

  const auto steps = rehearsal.solver().params().get<Index>("max_iter");
  return {without_background(train.class_names, train.annotated),
          static_cast<Index>(draft.number("batch").value_or(0)), draft.epochs_in(steps), steps,
          MemoryUse(rehearsal.solver().model(), rehearsal.solver().overhead()).total()};
}

std::string command_of_run(const std::string& folder) {
  return TemplateFile::read(fs::path(folder) / kSolverFile).rest_of_line(kMadeBy);
}

}  // namespace lungo::scaffold

// A model's net and solver, on their way from the zoo or an earlier run to a user's folder.
#pragma once

#include <set>

#include "format/prototxt.hpp"
#include "scaffold/earlier_model.hpp"
#include "scaffold/run_folder.hpp"
#include "scaffold/survey.hpp"
#include "scaffold/template_file.hpp"
#include "scaffold/zoo_models.hpp"

namespace lungo::scaffold {

/// It knows no model. A model asks to be fitted by having variables of the names that
/// models/README.md lists.
class Draft {
 public:
  explicit Draft(const ZooModel& model);
  /// A net over the zoo's blocks, with the solver of one of its models.
  Draft(const std::string& net_text, const ZooModel& solver_of);
  /// From the folder of a run, with the user's edits, but not what was fitted to its data.
  explicit Draft(const std::string& run);

  std::string net_name() const { return net_.net_name(); }
  bool detects() const { return net_.has("label_map"); }
  bool has(const std::string& variable) const {
    return net_.has(variable) || solver_.has(variable);
  }
  std::optional<double> number(const std::string& variable) const;
  /// Without its quotes.
  std::optional<std::string> word(const std::string& variable) const;
  /// Of a run with so many steps, which the user may have given in place of epochs.
  double epochs_in(Index steps) const;
  /// Whether it is this net, at this scale.
  bool is_model_of(const EarlierModel& earlier) const;

  /// The user's word, which no fitting changes. Throws Error if it is neither a variable nor a
  /// field of the solver.
  void choose(const std::string& variable, const std::string& value);
  void set(const std::string& variable, const std::string& literal);
  void set(const std::string& variable, double value);

  void fit_classes_and_input(const Survey& train);
  void fit_schedule(const Survey& train, const Survey& test);
  /// What the first weights have learnt.
  enum class Start { kNothing, kOtherClasses, kTheseClasses };
  /// These three come after the schedule.
  void fit_to_length_of_run(bool from_scratch);
  void fit_augmentation();
  void fit_learning_rate(Start start);
  void fit_boxes(const Survey& train);
  /// Keeps what an earlier model's weights have learnt with: all that shapes the net if it is this
  /// model, or else its priors or anchors. Returns whether it has this model's.
  bool inherit(const EarlierModel& earlier);
  bool has_anchors() const { return has("anchor_width0"); }
  bool has_box_sizes() const { return has_anchors() || has("prior0"); }
  void start_from(const std::string& weights_file);

  void set_solver_line(const std::string& start, const std::string& rest) {
    solver_.set_line(start, rest);
  }
  /// The same model with room for one more class, by which its heads are known.
  Draft with_one_more_class() const;

  /// Its net, which finds its imports in the zoo.
  Params read_net(PrototxtReader& reader) const;
  /// The two files, and what they import.
  Texts texts() const;

 private:
  Draft(TemplateFile net, const std::string& folder, const std::string& imports_folder);
  bool choose_field(const std::string& field, const std::string& value);
  void fit_crop(const Survey& train);
  /// "prior0", "prior1" and so on, as far as they go.
  std::vector<double> series(const std::string& stem) const;

  TemplateFile net_;
  TemplateFile solver_;
  Texts net_imports_;
  Texts solver_imports_;
  std::set<std::string> chosen_;
  std::set<std::string> inherited_;
};

}  // namespace lungo::scaffold

// Random verbs, flags and kills over one folder lose no weights, and change no input.
#include <algorithm>
#include <filesystem>
#include <random>

#include "runs/colours.hpp"

namespace lungo::test {
namespace {

namespace fs = std::filesystem;

struct Kept {
  std::string path;
  std::string run;
  int iteration = 0;
  std::optional<double> score;  // Of best weights.
};

// By their bytes. An export is no run's, and the next may replace it.
std::multimap<std::string, Kept> weights_and_states() {
  std::multimap<std::string, Kept> found;
  for (const fs::path& file : fs::recursive_directory_iterator(".")) {
    if (file.extension() != ".caffemodel" && file.extension() != ".solverstate") continue;
    if (peek_weights(file).value_or(StoredWeights{}).saved_by == kSavedByExport) continue;
    fs::path stem = fs::path(file).replace_extension();
    if (stem.extension() == ".average") stem.replace_extension();
    const std::optional<ModelDescription> model = read_description(stem.string() + ".caffemodel");
    Kept kept{file, peek_run(stem.string() + ".solverstate").value_or(StoredRun{}).id};
    if (model) kept.iteration = model->iteration;
    if (model && !model->run.empty()) kept = {file, model->run, model->iteration, model->score};
    found.emplace(contents(file), kept);
  }
  return found;
}

class Sequence {
 public:
  explicit Sequence(int seed) : random_(seed) {}

  // What the shell is to run.
  std::string next() {
    const std::string lungo = "'" + build_path("bin/lungo") + "' ";
    const std::string weights = some_file(".caffemodel");
    const std::string model =
        one_of({weights, ".", "made", "--model=net.prototxt --weights=" + weights});
    switch (random_() % 12) {
      case 0:
        return lungo + "export " + model + " --out=" + target();
      case 1:
        return lungo + "export " + model + " --format=caffe --out=" + target();
      case 2:
        return lungo + one_of({"mean db " + target(), "convert pictures " + target(), "report .",
                               "time . --iterations=1 --trace=" + target(),
                               "predict " + model +
                                   " pictures/red --out=" + one_of({".", "pictures/red"})});
      case 3:
        return lungo + "new " + one_of({"lenet", "made"}) +
               " --data=pictures --out=" + one_of({".", "made"});
      case 4:
        return killer() + lungo + "train --gpu=none " +
               one_of({"made", "made --epochs=9 --overwrite",
                       "lenet --data=pictures --out=made --snapshot=auto"});
      case 5:
      case 6:
      case 7:
        return killer() + lungo + training() + " --set=max_iter=400";
      default:
        return lungo + training() + " --set=max_iter=" + one_of({"6", "12", "18"});
    }
  }

 private:
  std::string one_of(const std::vector<std::string>& choices) {
    return choices[random_() % choices.size()];
  }

  std::string some_file(const std::string& suffix) {
    std::vector<std::string> files = {"absent" + suffix};
    for (const fs::path& file : fs::recursive_directory_iterator(".")) {
      if (fs::is_regular_file(file) && file.string().ends_with(suffix)) files.push_back(file);
    }
    std::ranges::sort(files);
    return one_of(files);
  }

  std::string target() {
    return one_of(
        {some_file(""), some_file(".caffemodel"), "best.prototxt", "db", "net.prototxt", "x"});
  }

  std::string killer() {
    return "timeout -s " + one_of({"KILL", "KILL", "TERM"}) + " 0." +
           std::to_string(1030 + random_() % 200).substr(1) + " ";
  }

  std::string training() {
    std::string command = "train --gpu=none --solver=solver.prototxt ";
    command += one_of({"", "--snapshot=auto", "--snapshot=auto", "--snapshot=auto --overwrite",
                       "--snapshot=" + some_file(".solverstate"),
                       "--weights=" + some_file(".caffemodel")});
    command += " --set=snapshot_prefix=" + one_of({"run", "run", "other"});
    command += one_of(
        {"", "", ",random_seed=1", ",base_lr=0.05", ",keep_best=accuracy", ",average_decay=0.9"});
    return command + one_of({"", "", ",keep_last=1"});
  }

  std::mt19937 random_;
};

// Only better weights of the same run replace its best, and only `keep_last` removes its snapshots.
bool has_successor(const Kept& gone, const std::multimap<std::string, Kept>& left, bool prunes) {
  return !gone.run.empty() && std::ranges::any_of(left, [&](const auto& entry) {
    const Kept& other = entry.second;
    if (other.run != gone.run || other.score.has_value() != gone.score.has_value()) return false;
    if (!gone.score) return prunes && other.iteration > gone.iteration;
    const bool is_loss = read_description(other.path)->score_name == "loss";
    return is_loss ? other.score < gone.score : other.score > gone.score;
  });
}

TEST(NothingIsLost, ToRandomVerbsFlagsAndKills) {
  const char* asked = std::getenv("LUNGO_SEQUENCES");
  int succeeded = 0;
  int steps = 0;
  for (int seed = 0; seed < (asked != nullptr ? std::stoi(asked) : 2); ++seed) {
    const ScratchFolder scratch;
    put_small_job("test_iter: 3 test_interval: 4 snapshot: 6 keep_best: 'loss'\n");
    put_colours("pictures", {"blue", "red"});
    std::map<std::string, std::string> inputs;
    for (const fs::path& file : fs::recursive_directory_iterator(".")) {
      if (fs::is_regular_file(file)) inputs[file] = contents(file);
    }
    Sequence sequence(seed);
    std::multimap<std::string, Kept> before;
    std::string history;
    for (int step = 0; step < 40; ++step, ++steps) {
      const std::string command = sequence.next();
      const Outcome outcome = run_shell(command);
      history += "\n" + command;
      succeeded += outcome.status == 0 ? 1 : 0;
      ASSERT_TRUE(outcome.status <= 2 || command.starts_with("timeout")) << history << outcome.err;

      const std::multimap<std::string, Kept> after = weights_and_states();
      const bool prunes = command.find("keep_last") != std::string::npos ||
                          command.find("made") != std::string::npos;
      for (const auto& [bytes, kept] : before) {
        ASSERT_TRUE(after.contains(bytes) || has_successor(kept, after, prunes))
            << kept.path << " is lost, with seed " << seed << history << "\n"
            << outcome.err;
      }
      for (const auto& [path, bytes] : inputs) ASSERT_EQ(contents(path), bytes) << path << history;
      before = after;
    }
    EXPECT_GT(before.size(), 10U);
  }
  EXPECT_GT(succeeded, steps / 4) << "refusing everything would lose nothing too";
}

}  // namespace
}  // namespace lungo::test

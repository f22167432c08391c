#include "train/solver_nets.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "runtime/description.hpp"

namespace lungo {
namespace {

Params read_named_net(const Params& solver, const char* field, int index, PrototxtReader& reader) {
  const std::string path = solver.path(field, index);
  require_path(path, "net file", solver.where(field, index));
  return reader.read_net(path);
}

Params training_net(const Params& solver, PrototxtReader& reader) {
  std::vector<std::string> given;
  for (const char* field : {"net", "train_net", "net_param", "train_net_param"}) {
    if (solver.has(field)) given.emplace_back(field);
  }
  if (given.empty()) {
    throw Error(solver.where(), "the solver names no net",
                "add a line such as `net: \"net.prototxt\"`");
  }
  if (given.size() > 1) {
    throw Error(solver.where(given[1]),
                fmt::format("the solver has {}", quoted_list(given, "as well as")),
                "keep one of them");
  }
  if (given[0].ends_with("_param")) return solver.child(given[0]);
  return read_named_net(solver, given[0].c_str(), 0, reader);
}

SolverNet in_state(const Params& net, Phase phase) {
  SolverNet result{net, {phase}};
  result.state.merge(net.child("state"));
  return result;
}

void require_one_each(const Params& solver, const char* field, std::size_t test_nets) {
  if (static_cast<std::size_t>(solver.size(field)) == test_nets) return;
  throw Error(solver.where(field),
              fmt::format("the solver has {} but {} of `{}`",
                          counted(static_cast<Index>(test_nets), "test net"),
                          counted(solver.size(field), "value"), field),
              fmt::format("give one `{}` for each `test_net`", field));
}

}  // namespace

std::vector<Params> SolverNet::layers() const {
  return layers_in(params, state);
}

std::vector<SolverNet> read_solver_nets(const Params& solver, PrototxtReader& reader) {
  const Params training = training_net(solver, reader);
  std::vector<SolverNet> nets = {in_state(training, Phase::kTrain)};
  nets[0].state.merge(solver.child("train_state"));
  if (solver.has("net") || solver.has("train_net")) nets[0].variables = reader.variables();

  std::vector<Params> tests = solver.children("test_net_param");
  for (int i = 0; i < solver.size("test_net"); ++i) {
    tests.push_back(read_named_net(solver, "test_net", i, reader));
  }
  // Each `test_iter` that is left over tests the general net.
  const std::vector<int> iterations = solver.list<int>("test_iter");
  if (solver.has("net") || solver.has("net_param")) {
    while (tests.size() < iterations.size()) tests.push_back(training);
  }
  require_one_each(solver, "test_iter", tests.size());
  if (solver.has("test_state")) require_one_each(solver, "test_state", tests.size());

  const std::vector<Params> states = solver.children("test_state");
  for (int i = 0; i < std::ssize(tests); ++i) {
    if (iterations[i] < 1) {
      throw Error(solver.where("test_iter", i), fmt::format("`test_iter` is {}", iterations[i]),
                  "make it the number of batches to test on, or remove it to test nothing");
    }
    nets.push_back(in_state(tests[i], Phase::kTest));
    if (!states.empty()) nets.back().state.merge(states[i]);
    nets.back().test_iterations = iterations[i];
    if (&tests[i].message() == &training.message()) nets.back().variables = nets[0].variables;
  }
  return nets;
}

}  // namespace lungo

// Which nets a solver file names, and in which state each runs.
#pragma once

#include "format/prototxt.hpp"
#include "graph/net_state.hpp"

namespace lungo {

struct SolverNet {
  Params params;
  NetState state;
  int test_iterations = 0;
  std::map<std::string, std::string> variables;  ///< As PrototxtReader gives them.

  /// Those that the state includes.
  std::vector<Params> layers() const;
};

/// The training net, and then the test nets in Caffe's order.
std::vector<SolverNet> read_solver_nets(const Params& solver, PrototxtReader& reader);

}  // namespace lungo

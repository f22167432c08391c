#include <nanobind/stl/shared_ptr.h>

#include "bindings.hpp"
#include "device/elementwise.hpp"
#include "runtime/opening.hpp"
#include "scripted_net.hpp"
#include "train/training.hpp"

namespace lungo::python {
namespace {

struct SolverOnDevice {
  SolverOnDevice(std::unique_ptr<Backend> opened, const Path& path, PrototxtReader reader)
      : device(std::move(opened)),
        solver(reader.read_solver(path), reader, *device, {.interactive = true}) {}

  std::unique_ptr<Backend> device;
  Solver solver;
};

class ScriptedSolver {
 public:
  ScriptedSolver(const Path& path, const std::string& settings, std::optional<int> gpu,
                 std::optional<std::uint64_t> seed)
      : owner_(std::make_shared<SolverOnDevice>(open_embedded_device(gpu), path,
                                                PrototxtReader(settings))),
        solver_(owner_->solver),
        training_(solver_,
                  {.seed = seed, .is_interrupted = [this] { return interrupts_.have_come(); }}) {
    const std::shared_ptr<Model> model(owner_, &solver_.model());
    for (int index = 0; index < model->size(); ++index)
      nets_.push_back(std::make_shared<ScriptedNet>(model, index, solver_.net(index).layers()));
  }

  const Solver& solver() const { return solver_; }
  const std::vector<std::shared_ptr<ScriptedNet>>& nets() const { return nets_; }

  // As in Caffe, the weights' gradients then hold what the last step took off them.
  void step(int count) {
    if (count <= 0) return;
    Backend& device = *owner_->device;
    const Weights& weights = solver_.model().weights();
    const Index floats = weights.trained_floats();
    if (!before_) before_ = device.allocate(floats, "the weights before a step");
    train([&] {
      if (count > 1) training_.step(count - 1);
      interrupts_.raise_any();
      device.copy(weights.values(), before_.get(), floats);
      training_.step(1);
      combine(device, floats, 1, before_.get(), -1, weights.values(), weights.gradients());
    });
  }

  void solve() {
    train([&] { training_.finish(); });
  }
  void apply_update() { solver_.update(); }
  void snapshot() { training_.snapshot(); }
  void restore(const Path& path) {
    forget_passes();
    training_.resume(path);
  }

 private:
  void forget_passes() {
    for (const auto& net : nets_) net->note_passes(false);
  }

  template <typename Work>
  void train(const Work& work) {
    const int first = solver_.iteration();
    owner_->device->use_from_this_thread();
    forget_passes();
    nets_[0]->clear_weight_gradients();
    work();
    interrupts_.raise_any();
    nets_[0]->note_passes(solver_.iteration() > first);
  }

  std::shared_ptr<SolverOnDevice> owner_;
  Solver& solver_;
  Interrupts interrupts_;
  ScriptedTraining training_;
  std::vector<std::shared_ptr<ScriptedNet>> nets_;
  Memory before_;
};

}  // namespace

void bind_solver(nb::module_& module) {
  module.def(
      "open_solver",
      [](const Path& path, const std::string& settings, std::optional<int> gpu,
         std::optional<std::uint64_t> seed) {
        return std::make_shared<ScriptedSolver>(path, settings, gpu, seed);
      },
      "path"_a, "settings"_a, "gpu"_a.none(), "seed"_a.none(), WithoutGil());
  nb::class_<ScriptedSolver>(module, "Solver")
      .def("nets", &ScriptedSolver::nets)
      .def("iteration", [](const ScriptedSolver& self) { return self.solver().iteration(); })
      .def("settings",
           [](const ScriptedSolver& self) { return to_text(to_prototxt(self.solver().params())); })
      .def("step", &ScriptedSolver::step, WithoutGil())
      .def("solve", &ScriptedSolver::solve, WithoutGil())
      .def("apply_update", &ScriptedSolver::apply_update, WithoutGil())
      .def("snapshot", &ScriptedSolver::snapshot, WithoutGil())
      .def("restore", &ScriptedSolver::restore, WithoutGil());
}

}  // namespace lungo::python

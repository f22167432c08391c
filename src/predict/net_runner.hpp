// Runs a trained net on inputs of any shape.
#pragma once

#include <list>

#include "runtime/memory_use.hpp"
#include "runtime/weight_transfer.hpp"

namespace lungo {

struct NetInput {
  std::string name;
  std::optional<Shape> shape;  ///< A layer that reads images gives none.
  std::optional<Params> image_layer;
  bool holds_info = false;  ///< Each image's height, width and scale.
};

using Blobs = std::vector<std::pair<std::string, Array>>;

/// What the caller sets, in order: the tops of Input layers, and the images and their sizes
/// from a layer that would read them. Its labels, and all that depends on them, are left out of the
/// net.
std::vector<NetInput> inputs_of(const Params& net, const NetState& state);
/// The same, but it throws Error if there is none.
std::vector<NetInput> require_inputs_of(const Params& net, const NetState& state);

/// Those that are named, or else the net's outputs.
std::vector<ValueId> wanted_blobs(const Net& net, const std::vector<std::string>& named);

class NetRunner {
 public:
  /// All that another thread needs to run the same net, on the same memory for its weights.
  struct Loan {
    Params net;
    NetOptions options;
    std::vector<std::string> files;
    DeviceOptions device;  ///< With one thread.
    Weights weights;
    std::vector<Shape> shapes;

    Loan again() { return {net, options, files, device, weights.shared(), shapes}; }
  };

  /// It returns the blobs in `options.keep`, or else the net's outputs.
  NetRunner(Params net, NetOptions options, std::vector<std::string> weights, Backend& device,
            std::optional<Index> memory_limit = {});
  NetRunner(Loan loan, Backend& device);

  /// Compiles the net again for shapes that it has not met lately. An input that is left out is
  /// zeros. Throws Error if the weights lack a layer, and is then of no further use.
  Blobs run(const std::map<std::string, Array>& inputs);
  Backend& device() const { return device_; }

  /// Both after a `run`. Copies must be small, fit the memory, and carry nothing from one pass to
  /// the next.
  bool can_run_copies(int count) const;
  Loan lend();

 private:
  struct Compiled {
    std::map<std::string, Shape> input_shapes;
    std::unique_ptr<Model> model;
  };

  Net& net_for(const std::map<std::string, Shape>& shapes);
  void compile();
  void forget_oldest(Index room);

  Params net_;
  NetOptions options_;
  std::vector<std::string> weights_;
  Backend& device_;
  std::optional<Index> memory_limit_;
  std::optional<Overhead> overhead_;  // From before the first weights were loaded.
  std::optional<Loan> loan_;          // Until the first net has its weights.
  std::list<Compiled> compiled_;      // The latest is first, and has the weights.
};

}  // namespace lungo

#include "verify/short_training.hpp"

#include <fmt/core.h>

#include "base/temporary_folder.hpp"
#include "data/database_writer.hpp"
#include "data/datum.hpp"
#include "runtime/weight_transfer.hpp"
#include "train/solver.hpp"

namespace lungo::verify {
namespace {

constexpr int kSteps = 6;

constexpr const char* kSolver = R"(
  var { database: "" }
  base_lr: 0.01  lr_policy: "fixed"  weight_decay: 0.01  clip_gradients: 1  iter_size: 2  delta: 1e-3
  net_param {
    layer { name: "data" type: "Data" top: "data" top: "label"
            data_param { source: "${database}" batch_size: 3 shuffle: true }
            transform_param { scale: 0.01 mean_value: 128 crop_size: 5 mirror: true } }
    layer { name: "norm" type: "BatchNorm" bottom: "data" top: "norm" }
    layer { name: "conv" type: "Convolution" bottom: "norm" top: "conv"
            param { lr_mult: 2 } param { decay_mult: 0 }
            convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } } }
    layer { name: "scores" type: "InnerProduct" bottom: "conv" top: "scores"
            inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
    layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" }
  })";

void write_database(const std::string& folder) {
  constexpr int kRecords = 7;
  DatabaseWriter writer(folder);
  for (int record = 0; record < kRecords; ++record) {
    Datum datum{.shape = {2, 6, 7}, .label = record % 3};
    for (Index i = 0; i < datum.shape.count(); ++i)
      datum.bytes += static_cast<char>(Random(record).bits(i));
    writer.put(record_key(record, kRecords, ""), serialize(datum));
  }
  writer.commit();
}

}  // namespace

Arrays train_briefly(const std::string& solver_type, Backend& device, Index most_rows) {
  const TemporaryFolder database;
  write_database(database.path());
  const bool has_momentum = solver_type != "AdaGrad" && solver_type != "RMSProp";
  PrototxtReader reader(fmt::format("database={},type={},momentum={}", database.path(), solver_type,
                                    has_momentum ? 0.9 : 0));
  Solver solver(reader.parse_solver(kSolver), reader, device, {device.options().optimize});
  solver.model().net().replan(most_rows);
  solver.allocate(1);
  for (int step = 0; step < kSteps; ++step) {
    solver.compute_gradients();
    solver.update();
  }

  Arrays weights;
  for (const StoredLayer& layer : collect_weights(solver.model()).layers) {
    for (std::size_t i = 0; i < layer.blobs.size(); ++i) {
      weights[fmt::format("{}[{}]", layer.name, i)] = {layer.blobs[i].shape, layer.blobs[i].values};
    }
  }
  return weights;
}

}  // namespace lungo::verify

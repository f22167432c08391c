#include "train/gradient_pass.hpp"

#include <algorithm>

namespace lungo {
namespace {

std::vector<int> last_writers_of_buckets(const Graph& graph, const Weights& weights) {
  const auto nodes = static_cast<int>(graph.nodes.size());
  std::vector<int> writers(divide_up(weights.trained_floats(), kBucketFloats), nodes);
  for (int node = nodes - 1; node >= 0; --node) {
    for (const WeightId id : graph.nodes[node].weights) {
      const Weight& weight = weights[id];
      if (!weight.trained) continue;
      std::fill(writers.begin() + weight.offset / kBucketFloats,
                writers.begin() + divide_up(weight.offset + weight.shape().count(), kBucketFloats),
                node);
    }
  }
  return writers;
}

}  // namespace

GradientPass::GradientPass(Model& model, int batches)
    : net_(model.net()),
      device_(model.device()),
      weights_(model.weights()),
      batches_(batches),
      last_writers_(last_writers_of_buckets(net_.graph(), weights_)),
      statistics_(device_, weights_),
      totals_(device_.allocate(net_.total_floats(), "the totals of the losses")),
      unread_loss_(device_.allocate(1, "the totals of the losses")) {
  if (net_.turns().size() > 1) statistics_.allocate();
}

void GradientPass::run(float* loss) {
  run_batches(loss, device_.process_group().workers() > 1);
}

void GradientPass::run_apart() {
  device_.zero(unread_loss_.get(), 1);
  run_batches(unread_loss_.get(), false);
}

void GradientPass::run_batches(float* loss, bool sums_gradients) {
  for (int batch = 1; batch <= batches_; ++batch) {
    if (net_.turns().size() > 1 || net_.micro_batches().workers > 1) {
      run_divided_batch(loss, sums_gradients && batch == batches_);
      continue;
    }
    net_.forward();
    net_.add_loss_to(loss, 1 / static_cast<float>(batches_));
    net_.backward();
  }
}

// A loss is a mean over the whole batch, so no part can go backward before all have been counted.
void GradientPass::run_divided_batch(float* loss, bool sums_gradients) {
  const Index parts = net_.micro_batches().per_batch(net_.batch());
  device_.zero(totals_.get(), net_.total_floats());
  if (parts > 1) statistics_.take();
  for (Index micro_batch = 1; micro_batch <= parts; ++micro_batch) {
    if (micro_batch > 1 && micro_batch == parts) statistics_.put_back();  // The others run again.
    net_.forward();
    net_.add_to_totals(totals_.get());
  }
  device_.all_reduce(totals_.get(), net_.total_floats());

  for (Index micro_batch = 1; micro_batch <= parts; ++micro_batch) {
    if (micro_batch > 1) net_.forward();
    net_.adopt_totals(totals_.get());
    if (micro_batch == 1) net_.add_loss_to(loss, 1 / static_cast<float>(batches_), totals_.get());
    const bool sums_now = sums_gradients && micro_batch == parts;
    sums_now ? backward_and_sum() : net_.backward();
  }
}

// Gradients lie in the order of their layers, so the last bucket is the first to be complete.
void GradientPass::backward_and_sum() {
  Index unsent = std::ssize(last_writers_);
  const auto send_buckets_after = [&](int node) {
    while (unsent > 0 && last_writers_[unsent - 1] >= node) {
      const Index first = --unsent * kBucketFloats;
      device_.begin_sum(weights_.gradients() + first,
                        std::min(kBucketFloats, weights_.trained_floats() - first));
    }
  };
  try {
    net_.backward([&](const Step& step) {
      if (step.kind == Step::Kind::kBackward) send_buckets_after(step.node);
    });
  } catch (const Error&) {
    device_.finish_sums();  // They write to memory that is about to be freed.
    throw;
  }
  send_buckets_after(0);
  device_.finish_sums();
}

}  // namespace lungo

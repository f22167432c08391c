#include "data/feeds/source_layer.hpp"

#include <algorithm>

#include "device/alignment.hpp"

namespace lungo {
namespace {

int slots_for(const FeedSpec& source) {
  return static_cast<int>(std::clamp<Index>(source.prefetch, 2, 16));
}

Index slot_floats(const FeedSpec& source) {
  return Loader::slot_floats(*source.dataset, source.rows());
}

}  // namespace

Feed::Feed(FeedSpec source, Backend& device, const Seeds& seeds)
    : source_(std::move(source)),
      device_(device),
      options_{.batch_size = source_.rows(),
               .shuffle = source_.shuffle,
               .threads = device.threads(),
               .random = seeds.layer,
               .order = seeds.net,
               .whole = source_.micro_batches.whole(source_.batch_size),
               .stride = source_.micro_batches.workers * source_.batch_size,
               .parts = source_.micro_batches.turns(source_.batch_size)},
      lead_(source_.micro_batches.trains ? 0 : source_.micro_batches.worker * source_.batch_size),
      start_(source_.most_skip > 0 ? seeds.net.below(0, source_.most_skip) : 0),
      staging_(device.make_staging(slots_for(source_), slot_floats(source_))) {}

// A thread holds an image a few times over as it works on it, in bytes and not in floats.
Index Feed::host_bytes(const FeedSpec& source, int threads) {
  constexpr Index kForDecoding = Index{4} << 20;
  Index sample = 0;
  for (const Shape& top : source.dataset->sample_shapes())
    sample += aligned(top.count()) * kFloatBytes;
  return slots_for(source) * slot_floats(source) * kFloatBytes + source.dataset->resident_bytes() +
         threads * (sample + std::min(4 * sample, kForDecoding));
}

Index Feed::gpu_bytes(const FeedSpec& source) {
  return 2 * slot_floats(source) * kFloatBytes;
}

void Feed::seek(Index position) {
  loader_.reset();
  device_.wait();  // A new loader takes every slot to be free.
  // After a change of batch size, batches must still start where a dataset's groups do.
  const Index step = source_.shuffle && source_.most_skip == 0 ? options_.whole : 1;
  start_ = divide_up(position, step) * step;
  turn_ = 0;
}

Index Feed::position_of(Index turn) const {
  return start_ + turn / std::ssize(options_.parts) * options_.stride;
}

Index Feed::first_sample_of(Index turn) const {
  return position_of(turn) + lead_ + options_.parts[turn % std::ssize(options_.parts)].first;
}

void Feed::deliver(const Context& context) {
  const Dataset& dataset = *source_.dataset;
  if (!loader_) {
    options_.start = start_ + lead_;
    loader_ = std::make_unique<Loader>(source_.dataset, options_, staging_->slots(),
                                       [this](int slot) { staging_->wait_until_reusable(slot); });
  }

  Index rows = options_.parts[turn_ % std::ssize(options_.parts)].count;
  if (source_.one_epoch) rows = std::clamp<Index>(dataset.size() - first_sample_of(turn_), 0, rows);
  const auto asked = std::chrono::steady_clock::now();
  const int slot = loader_->next();
  const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - asked;
  if (device_.is_idle()) seconds_waited_ += waited.count();  // A GPU with work left loses none.
  float* const start = staging_->slots()[slot];
  std::vector<float*> tops(dataset.sample_shapes().size());
  for (int top = 0; top < std::ssize(tops); ++top)
    tops[top] = start + Loader::top_offset(dataset, source_.rows(), top);
  const std::vector<Shape> shapes = arrange(tops, rows);

  const std::optional<PixelCoding> coding = dataset.pixel_coding();
  const std::optional<int> extents = coding ? top_of_extents() : std::nullopt;
  const auto end_of = [&](int top) {
    return tops[top] - start + shapes[top][0] * dataset.floats_of(top, shapes[top].slice(1));
  };
  Index floats = extents ? end_of(*extents) : 0;
  for (int top = 0; top < std::ssize(context.outputs); ++top) {
    context.shrink_output(top, shapes[top]);
    floats = std::max(floats, end_of(top));
  }
  staging_->send(slot, floats, [&](const float* sent) {
    const auto arrived = [&](int top) { return sent + (tops[top] - start); };
    if (coding)
      normalize_pixels(device_, *coding, sent, extents ? arrived(*extents) : nullptr,
                       context.outputs[0]);
    for (int top = coding ? 1 : 0; top < std::ssize(context.outputs); ++top)
      device_.copy(arrived(top), context.outputs[top].data, shapes[top].count());
  });
  if (coding) replace_uncoded(context.outputs[0]);
  ++turn_;
}

void Feed::replace_uncoded(const Tensor& pictures) {
  const Dataset& dataset = *source_.dataset;
  for (Index row = 0; row < pictures.shape[0]; ++row) {
    const Index position = first_sample_of(turn_) + row;
    const std::vector<float> values =
        dataset.uncoded(options_.record_at(dataset, position), options_.random.fork(position));
    if (!values.empty()) device_.write(values, pictures.data + row * std::ssize(values));
  }
}

std::vector<Shape> Feed::arrange(std::span<float* const> /*tops*/, Index rows) {
  std::vector<Shape> shapes = source_.dataset->sample_shapes();
  for (Shape& shape : shapes) shape = Shape{rows}.append(shape);
  return shapes;
}

Index Feed::record(Index passes_ago, Index row) const {
  return options_.record_at(*source_.dataset, first_sample_of(turn_ - 1 - passes_ago) + row);
}

std::string Feed::describe(Index passes_ago, Index row) const {
  return source_.dataset->describe(record(passes_ago, row));
}

std::unique_ptr<Layer> SourceLayer::for_one_epoch() const {
  std::unique_ptr<SourceLayer> layer = copy();
  layer->source_.one_epoch = true;
  layer->source_.shuffle = false;
  layer->source_.most_skip = 0;
  return layer;
}

std::unique_ptr<Layer> SourceLayer::divided(const MicroBatches& micro_batches) const {
  std::unique_ptr<SourceLayer> layer = copy();
  layer->source_.micro_batches = micro_batches;
  if (auto dataset = source_.dataset->for_batches_of(micro_batches.whole(source_.batch_size)))
    layer->source_.dataset = std::move(dataset);
  return layer;
}

void SourceLayer::declare(Declaration& declaration) const {
  const std::vector<Shape> samples = source_.dataset->sample_shapes();
  for (int top = 0; top < outputs_; ++top) {
    declaration.outputs.push_back(
        {Shape{source_.rows()}.append(samples.at(top)), source_.ends_short()});
  }
  declaration.samples_apart = true;
  declaration.source = this;
}

void SourceLayer::forward(const Context& context) const {
  static_cast<Feed&>(*context.state).deliver(context);
}

std::unique_ptr<State> SourceLayer::make_state(Device& device, const Seeds& seeds) const {
  return std::make_unique<Feed>(source_, backend(device), seeds);
}

Index batch_size_in(const Params& params) {
  const auto size = params.get<Index>("batch_size");
  if (size < 1) {
    throw Error(params.where("batch_size"), "it needs a `batch_size` of 1 or more",
                "set one, such as `batch_size: 64`");
  }
  return size;
}

}  // namespace lungo

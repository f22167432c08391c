// Attention in blocks: some whole heads, or some queries of one head, against all their keys. A
// block's scores lie as keys x queries, so that vectors and GPU threads run along the queries.
#include <fmt/core.h>

#include <array>
#include <cmath>
#include <utility>

#include "layers/layer_file.hpp"
#include "lungo/activation.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

// Heads are numbered through the whole batch.
struct HeadBlock {
  Index first_head;
  Index heads;
  Index first_token;
  Index tokens;

  constexpr Index rows() const { return heads * tokens; }
  // Where a row of the block lies in an array of `all_tokens` for each head.
  constexpr Index place(Index row, Index all_tokens) const {
    return (first_head + row / tokens) * all_tokens + first_token + row % tokens;
  }
};

// The queries, keys or values in a tensor, as it lies.
struct HeadView {
  LUNGO_KERNEL float& at(const HeadBlock& block, Index row, Index feature) const {
    const Index head = block.first_head + row / block.tokens;
    return data[head / heads * sample_step + head % heads * head_step +
                (block.first_token + row % block.tokens) * token_step + feature * feature_step];
  }
  HeadView part(Index first, Index count) const {
    HeadView view = *this;
    if (data != nullptr) view.data += first * feature_step;
    view.width = count;
    return view;
  }

  float* data;
  Index heads;
  Index width;
  Index sample_step;
  Index head_step;
  Index token_step;
  Index feature_step;
};

LUNGO_KERNEL void read_head_cell(Index row, Index feature, const HeadView& from,
                                 const HeadBlock& block, float* matrices) {
  matrices[row * from.width + feature] = from.at(block, row, feature);
}

LUNGO_KERNEL void write_head_cell(Index row, Index feature, const HeadView& to,
                                  const HeadBlock& block, const float* matrices,
                                  const float* row_factors) {
  to.at(block, row, feature) =
      matrices[row * to.width + feature] * (row_factors != nullptr ? row_factors[row] : 1);
}

void read_heads(Device& device, const HeadView& from, const HeadBlock& block, float* matrices) {
  parallel_for<read_head_cell>(device, Grid{block.rows(), from.width}, from, block, matrices);
}

void write_heads(Device& device, const HeadView& to, const HeadBlock& block, const float* matrices,
                 const float* row_factors = nullptr) {
  if (to.data == nullptr) return;
  parallel_for<write_head_cell>(device, Grid{block.rows(), to.width}, to, block, matrices,
                                row_factors);
}

struct ScoreBlock {
  LUNGO_KERNEL bool hides(Index key, Index query) const {
    // In 32 bits, which fill the same lanes as the scores.
    return static_cast<int>(query) < static_cast<int>(std::clamp(key - reach, Index{0}, queries));
  }

  float* scores;
  Index keys;
  Index queries;
  Index reach;  // The last key that the first query sees.
};

// The softmax's numerators, in two passes. Threads share a query's keys in parts, so `peaks` and
// `sums` are heads x parts x queries.
template <bool FindsPeaks>
struct SoftmaxPass {
  template <int Most>
  LUNGO_KERNEL void run(Index task, Index first, Index count) const {
    const Index head = task / parts;
    std::array<float, Most> peak;
    std::array<float, Most> sum;
    for (Index i = 0; i < count; ++i) {
      peak[i] = -INFINITY;
      sum[i] = 0;
    }
    for (Index part = 0; part < (FindsPeaks ? 0 : parts); ++part) {
      const float* found = peaks + (head * parts + part) * block.queries + first;
      for (Index i = 0; i < count; ++i) peak[i] = found[i] > peak[i] ? found[i] : peak[i];
    }

    const Index end = block.keys * (task % parts + 1) / parts;
    LUNGO_UNROLL_ON_GPU
    for (Index key = block.keys * (task % parts) / parts; key < end; ++key) {
      float* row = block.scores + (head * block.keys + key) * block.queries + first;
      LUNGO_INDEPENDENT
      for (Index i = 0; i < count; ++i) {
        const float raw = row[i];
        const float score = block.hides(key, first + i) ? -INFINITY : raw;
        if constexpr (FindsPeaks) {
          peak[i] = score > peak[i] ? score : peak[i];
        } else {
          row[i] = activations::exp(score - peak[i]);
          sum[i] += row[i];
        }
      }
    }
    float* results = (FindsPeaks ? peaks : sums) + task * block.queries + first;
    for (Index i = 0; i < count; ++i) results[i] = FindsPeaks ? peak[i] : sum[i];
  }

  ScoreBlock block;
  Index parts;
  float* peaks;
  float* sums;
};

LUNGO_KERNEL void finish_softmax(Index row, const HeadBlock& queries, Index all_queries,
                                 const SoftmaxPass<false>& pass, float* inverse_sums,
                                 float* log_sum_exps) {
  float peak = -INFINITY;
  float sum = 0;
  for (Index part = 0; part < pass.parts; ++part) {
    const Index at =
        (row / queries.tokens * pass.parts + part) * queries.tokens + row % queries.tokens;
    peak = std::max(peak, pass.peaks[at]);
    sum += pass.sums[at];
  }
  inverse_sums[row] = sum == 0 ? 0 : 1 / sum;  // With no keys, the top is 0.
  log_sum_exps[queries.place(row, all_queries)] = peak + std::log(sum);
}

// What the softmax's gradient subtracts, the sum of p * dp over the keys, is also that of y * dy.
LUNGO_KERNEL void prepare_query(Index row, const HeadBlock& queries, Index all_queries,
                                const HeadView& y, const float* dy, const float* saved,
                                float* log_sum_exps, float* centres) {
  const float* own = &y.at(queries, row, 0);
  float sum = 0;
  for (Index i = 0; i < y.width; ++i) sum += own[i * y.feature_step] * dy[row * y.width + i];
  centres[row] = sum;
  log_sum_exps[row] = saved[queries.place(row, all_queries)];
}

// Scores become probabilities, and the gradients of those become the scores'.
LUNGO_KERNEL void softmax_again(Index row, Index query, const ScoreBlock& block,
                                const float* log_sum_exps, const float* centres, float* gradients) {
  const Index at = row * block.queries + query;
  const Index own = row / block.keys * block.queries + query;
  const float exponent = block.scores[at] - log_sum_exps[own];
  const float p = activations::exp(block.hides(row % block.keys, query) ? -INFINITY : exponent);
  block.scores[at] = p;
  gradients[at] = p * (gradients[at] - centres[own]);
}

struct AttentionSizes {
  Index parts() const { return std::max<Index>(std::lround(std::sqrt(keys) / 2), 1); }

  Index heads;  // Of the whole batch.
  Index queries;
  Index keys;
  Index key_width;
  Index value_width;
};

// How large a block is, and its scratch, which grows with every size and so fits within a bound's.
class AttentionBlocks {
 public:
  AttentionBlocks(const Device& device, const AttentionSizes& s, bool backward) : sizes_(s) {
    // A CPU's block should stay in its caches, and a GPU's be worth its launches.
    const Index budget = Index{1} << (device.is_gpu() ? 24 : 19);
    constexpr Index kFewestQueries = 128;
    const Index widths = s.key_width + s.value_width;
    const Index per_head = (backward ? 2 : 1) * s.keys * widths;
    const Index per_query =
        backward ? 2 * s.keys + widths + 2 : s.keys + widths + 2 * s.parts() + 1;
    const Index most = per_head + std::max(budget, kFewestQueries * per_query);
    const Index fit = (most - per_head) / per_query;
    if (s.queries > fit) {
      queries_ = divide_up(s.queries, divide_up(s.queries, fit));
      floats_ = most;
    } else {
      const Index whole = std::max<Index>(per_head + s.queries * per_query, 1);
      queries_ = s.queries;
      heads_ = std::min(s.heads, most / whole);
      floats_ = heads_ == s.heads ? heads_ * whole : most;
    }
  }

  Index floats() const { return floats_; }
  Index heads() const { return heads_; }
  Index queries() const { return queries_; }
  HeadBlock keys_from(Index head) const {
    return {head, std::min(heads_, sizes_.heads - head), 0, sizes_.keys};
  }
  HeadBlock queries_from(const HeadBlock& keys, Index query) const {
    return {keys.first_head, keys.heads, query, std::min(queries_, sizes_.queries - query)};
  }
  /// Takes a matrix for each head from the front of the scratch.
  float* take(float*& scratch, Index rows, Index columns) const {
    return std::exchange(scratch, scratch + heads_ * rows * columns);
  }

 private:
  AttentionSizes sizes_;
  Index heads_ = 1;
  Index queries_;
  Index floats_;
};

class MultiHeadAttention : public Layer {
 public:
  explicit MultiHeadAttention(const LayerSpec& spec)
      : params_(spec.params.child("attention_param")),
        heads_(params_.get<Index>("num_heads")),
        causal_(params_.get<bool>("causal")),
        packed_(spec.inputs == 1),
        gives_values_(spec.outputs == 2) {
    if (params_.has("scale")) scale_ = params_.get<float>("scale");
    if (params_.has("key_dim")) key_width_ = params_.get<Index>("key_dim");
    if (heads_ < 1) {
      throw Error(params_.where("num_heads"), "it needs a `num_heads` of 1 or more",
                  "set it to the number of heads that share the features");
    }
    if (spec.inputs == 2) {
      throw Error("it has 2 bottoms",
                  "give it queries, keys and values, or one bottom that holds all three");
    }
    if (!packed_ && key_width_) {
      throw Error(params_.where("key_dim"), "`key_dim` divides a single bottom, and it has 3",
                  "remove it: the bottoms give their own widths");
    }
    if (!packed_ && gives_values_) {
      throw Error("its second top is for the values in a single bottom, and it has 3",
                  "remove that top, and read the third bottom in its place");
    }
  }

  void declare(Declaration& d) const override {
    for (const Shape& shape : d.inputs) check_bottom(shape);
    packed_ ? check_packed(d.inputs[0]) : check_apart(d.inputs[0], d.inputs[1], d.inputs[2]);
    const AttentionSizes s = sizes_of(d.inputs[0], d.inputs.back());
    const Shape top = d.inputs[0].with(feature_axis(d.inputs[0]), heads_ * s.value_width);
    d.output(top);
    if (gives_values_) d.output(top);
    d.layouts = Layouts::kAny;
    d.samples_apart = d.takes_gaps = true;
    d.flops = 2 * static_cast<double>(s.heads * s.queries) *
              static_cast<double>(s.keys * (s.key_width + s.value_width));
  }

  void reserve(Reservation& r) const override {
    const AttentionSizes s = sizes_of(r.inputs[0], r.inputs.back());
    r.saved = {s.heads * s.queries};
    r.forward_scratch = {AttentionBlocks(r.device, s, false).floats()};
    r.backward_scratch = {AttentionBlocks(r.device, s, true).floats()};
    r.backward_reads(packed_ ? std::vector{0} : std::vector{0, 1, 2}, {0});
  }

  void forward(const Context& c) const override {
    Device& device = c.device;
    const AttentionSizes s = sizes_of(c.inputs[0].shape, c.inputs.back().shape);
    const auto [query, key, value] = operands_in(c.inputs, s);
    const AttentionBlocks blocks(device, s, false);
    float* scratch = c.scratch[0].data;
    float* k = blocks.take(scratch, s.keys, s.key_width);
    float* v = blocks.take(scratch, s.keys, s.value_width);
    float* q = blocks.take(scratch, blocks.queries(), s.key_width);
    float* y = blocks.take(scratch, blocks.queries(), s.value_width);
    float* p = blocks.take(scratch, blocks.queries(), s.keys);
    float* peaks = blocks.take(scratch, blocks.queries(), s.parts());
    float* sums = blocks.take(scratch, blocks.queries(), s.parts());
    float* inverse_sums = blocks.take(scratch, blocks.queries(), 1);

    for (Index head = 0; head < s.heads; head += blocks.heads()) {
      const HeadBlock keys = blocks.keys_from(head);
      read_heads(device, key, keys, k);
      read_heads(device, value, keys, v);
      if (gives_values_) write_heads(device, view_of(c.outputs[1]), keys, v);
      for (Index first = 0; first < s.queries; first += blocks.queries()) {
        const HeadBlock queries = blocks.queries_from(keys, first);
        read_heads(device, query, queries, q);
        const ScoreBlock block = score(device, s, queries, q, k, p);
        const ChannelView runs{keys.heads * s.parts(), block.queries, 1};
        const SoftmaxPass<false> numerators{block, s.parts(), peaks, sums};
        for_each_channel_run(device, runs, Layout::kChannelsLast,
                             SoftmaxPass<true>{block, s.parts(), peaks, sums});
        for_each_channel_run(device, runs, Layout::kChannelsLast, numerators);
        parallel_for<finish_softmax>(device, Tasks{queries.rows()}, queries, s.queries, numerators,
                                     inverse_sums, c.saved[0].data);
        device.multiply({block.queries, s.value_width, block.keys, true, false, 1, 0, keys.heads},
                        p, v, y);
        write_heads(device, view_of(c.outputs[0]), queries, y, inverse_sums);
      }
    }
  }

  void backward(const Context& c) const override {
    Device& device = c.device;
    const AttentionSizes s = sizes_of(c.inputs[0].shape, c.inputs.back().shape);
    const auto [query, key, value] = operands_in(c.inputs, s);
    const auto [query_gradient, key_gradient, value_gradient] = operands_in(c.input_gradients, s);
    const float scale = scale_for(s);
    const AttentionBlocks blocks(device, s, true);
    float* scratch = c.scratch[0].data;
    float* k = blocks.take(scratch, s.keys, s.key_width);
    float* v = blocks.take(scratch, s.keys, s.value_width);
    float* dk = blocks.take(scratch, s.keys, s.key_width);
    float* dv = blocks.take(scratch, s.keys, s.value_width);
    float* q = blocks.take(scratch, blocks.queries(), s.key_width);
    float* dy = blocks.take(scratch, blocks.queries(), s.value_width);
    float* p = blocks.take(scratch, blocks.queries(), s.keys);
    float* dp = blocks.take(scratch, blocks.queries(), s.keys);
    float* log_sum_exps = blocks.take(scratch, blocks.queries(), 1);
    float* centres = blocks.take(scratch, blocks.queries(), 1);

    for (Index head = 0; head < s.heads; head += blocks.heads()) {
      const HeadBlock keys = blocks.keys_from(head);
      const Index heads = keys.heads;
      read_heads(device, key, keys, k);
      read_heads(device, value, keys, v);
      device.zero(dk, q - dk);  // And dv, which follows it.
      if (gives_values_ && c.output_gradients[1])
        read_heads(device, view_of(c.output_gradients[1]), keys, dv);
      for (Index first = 0; c.output_gradients[0] && first < s.queries; first += blocks.queries()) {
        const HeadBlock queries = blocks.queries_from(keys, first);
        read_heads(device, query, queries, q);
        read_heads(device, view_of(c.output_gradients[0]), queries, dy);
        parallel_for<prepare_query>(device, Tasks{queries.rows()}, queries, s.queries,
                                    view_of(c.outputs[0]), dy, c.saved[0].data, log_sum_exps,
                                    centres);
        const ScoreBlock block = score(device, s, queries, q, k, p);
        const Index seen = block.keys;
        const Index rows = block.queries;
        device.multiply({seen, rows, s.value_width, false, true, 1, 0, heads}, v, dy, dp);
        parallel_for<softmax_again>(device, Grid{heads * seen, rows}, block, log_sum_exps, centres,
                                    dp);
        if (value_gradient.data != nullptr)
          device.multiply({seen, s.value_width, rows, false, false, 1, 1, heads}, p, dy, dv);
        if (key_gradient.data != nullptr)
          device.multiply({seen, s.key_width, rows, false, false, scale, 1, heads}, dp, q, dk);
        if (query_gradient.data == nullptr) continue;
        float* dq = q;  // Which has been read for the last time.
        device.multiply({rows, s.key_width, seen, true, false, scale, 0, heads}, dp, k, dq);
        write_heads(device, query_gradient, queries, dq);
      }
      write_heads(device, key_gradient, keys, dk);
      write_heads(device, value_gradient, keys, dv);
    }
  }

  void to_onnx(const Translation& t) const {
    const AttentionSizes s = sizes_of(t.bottom_shape(), t.bottom_shape(t.bottoms() - 1));
    std::vector<Wire> x;  // Each is batch x heads x tokens x width.
    for (int i = 0; i < t.bottoms(); ++i) {
      const Shape& shape = t.bottom_shape(i);
      const Index width = t.bottom_size(feature_axis(shape), i) / heads_;
      x.push_back(shape.rank() == 3
                      ? transpose(reshape(t.bottom(i), {0, 0, heads_, width}), {0, 2, 1, 3})
                      : transpose(reshape(t.bottom(i), {0, heads_, width, -1}), {0, 1, 3, 2}));
    }
    if (packed_) {
      const Index w = s.key_width;
      x = {slice(x[0], 3, 0, w), slice(x[0], 3, w, 2 * w),
           slice(x[0], 3, 2 * w, 2 * w + s.value_width)};
    }
    Wire scores = op("MatMul", {x[0] * scale_for(s), transpose(x[1], {0, 1, 3, 2})});
    if (causal_) {
      const Wire last_keys = unsqueeze(places_along(x[0], 2), {1});
      scores = where(op("LessOrEqual", {places_along(x[1], 2), last_keys}), scores, -INFINITY);
    }
    const auto as_top = [&](const Wire& y) {
      const Index features = heads_ * s.value_width;
      if (t.bottom_shape().rank() == 3)
        return reshape(transpose(y, {0, 2, 1, 3}), {0, 0, features});
      const Wire sides = slice(op("Shape", {t.bottom()}), 0, 2, 4);
      return op("Reshape",
                {transpose(y, {0, 1, 3, 2}), concat({t.builder().ints({0, features}), sides}, 0)});
    };
    t.give(as_top(op("MatMul", {op("Softmax", {scores}, {{"axis", -1}}), x[2]})));
    if (gives_values_) t.give(as_top(x[2]), 1);
  }

 private:
  static int feature_axis(const Shape& shape) { return shape.rank() == 3 ? 2 : 1; }
  static Index tokens_of(const Shape& shape) {
    return shape.rank() == 3 ? shape[1] : shape.count(2);
  }
  Index width_of(const Shape& shape) const { return shape[feature_axis(shape)] / heads_; }

  void check_bottom(const Shape& shape) const {
    if (shape.rank() != 3 && shape.rank() != 4) {
      throw Error(fmt::format("its bottoms need 3 or 4 axes, and one has shape {}", shape.str()),
                  "reshape it to batch x tokens x features, or batch x channels x height x width");
    }
    const Index features = shape[feature_axis(shape)];
    if (features == 0 || features % heads_ != 0) {
      throw Error(
          params_.where("num_heads"),
          fmt::format("it cannot divide the {} features of shape {} among {} heads", features,
                      shape.str(), heads_),
          "choose a `num_heads` that divides the features of a token, or the channels of an image");
    }
  }

  void check_packed(const Shape& shape) const {
    const Index width = width_of(shape);
    if (key_width_ ? *key_width_ < 1 || 2 * *key_width_ >= width : width % 3 != 0) {
      throw Error(
          params_.where("key_dim"),
          fmt::format("it cannot divide a head's {} features into a query, a key and a value",
                      width),
          "give it a `key_dim` of 1 or more, and less than half of them");
    }
  }

  void check_apart(const Shape& query, const Shape& key, const Shape& value) const {
    const auto refuse = [&](const char* need, const char* help) {
      throw Error(fmt::format("{}, but its bottoms are {}, {} and {}", need, query.str(), key.str(),
                              value.str()),
                  help);
    };
    constexpr const char* kOrder = "check their order: queries, keys, values";
    if (query[0] != key[0] || key[0] != value[0])
      refuse("it needs one batch size", "repeat what the samples share with a Tile layer");
    if (width_of(query) != width_of(key)) refuse("queries and keys need as many features", kOrder);
    if (tokens_of(key) != tokens_of(value)) refuse("keys and values need as many tokens", kOrder);
  }

  AttentionSizes sizes_of(const Shape& first, const Shape& last) const {
    const Index key_width = packed_ ? key_width_.value_or(width_of(first) / 3) : width_of(first);
    return {first[0] * heads_, tokens_of(first), tokens_of(last), key_width,
            width_of(last) - (packed_ ? 2 * key_width : 0)};
  }
  float scale_for(const AttentionSizes& s) const {
    return scale_.value_or(1 / std::sqrt(static_cast<float>(s.key_width)));
  }

  HeadView view_of(const Tensor& tensor) const {
    if (!tensor) return {};
    const Index width = width_of(tensor.shape);
    const Index feature_step = tensor.stride(feature_axis(tensor.shape));
    const Index token_step = tensor.stride(tensor.shape.rank() == 3 ? 1 : 3);
    return {tensor.data,          heads_,     width,       tensor.stride(0),
            width * feature_step, token_step, feature_step};
  }
  std::array<HeadView, 3> operands_in(std::span<const Tensor> tensors,
                                      const AttentionSizes& s) const {
    if (!packed_) return {view_of(tensors[0]), view_of(tensors[1]), view_of(tensors[2])};
    const HeadView all = view_of(tensors[0]);
    return {all.part(0, s.key_width), all.part(s.key_width, s.key_width),
            all.part(2 * s.key_width, s.value_width)};
  }

  ScoreBlock score(Device& device, const AttentionSizes& s, const HeadBlock& queries,
                   const float* q, const float* k, float* scores) const {
    const Index reach = causal_ ? queries.first_token : s.keys;
    // Keys that no query sees are left out, unless another head's follow them.
    const Index keys = queries.heads == 1 ? std::min(s.keys, reach + queries.tokens) : s.keys;
    device.multiply(
        {keys, queries.tokens, s.key_width, false, true, scale_for(s), 0, queries.heads}, k, q,
        scores);
    return {scores, keys, queries.tokens, reach};
  }

  Params params_;
  Index heads_;
  bool causal_;
  bool packed_;
  bool gives_values_;
  std::optional<float> scale_;
  std::optional<Index> key_width_;
};

const RegisterLayer<MultiHeadAttention> kMultiHeadAttention(
    {.name = "MultiHeadAttention",
     .summary = "Scaled dot-product attention, with no projections, in memory that is linear in "
                "the tokens. Its bottoms are queries, keys and values, each batch x tokens x "
                "features or an image whose pixels are the tokens, and its top is shaped as the "
                "queries, with the values' features. Or, as in YOLO11, one bottom holds the query, "
                "key and value of each head in turn, and a second top may give those values.",
     .inputs = {1, 3},
     .outputs = {1, 2},
     .options = {"attention_param"},
     .schema = R"(
  optional uint32 num_heads = 1 [default = 1];  // Each takes an equal run of a bottom's features.
  optional float scale = 2;  // Multiplies the scores. By default 1 / sqrt(a head's key width).
  optional bool causal = 3 [default = false];  // Query i sees only the keys from 0 to i.
  // With one bottom, the width of a head's query and of its key. The rest is its value. By default
  // the three are equal.
  optional uint32 key_dim = 4;)",
     .cases = [](Cases& c) {
       const Draw tokens = normal({2, 5, 6});
       const Draw image = normal({2, 4, 2, 3});
       c.add("tokens", "num_heads: 2", {tokens, tokens, tokens});
       c.add("cross", "num_heads: 3 scale: 0.4", {tokens, normal({2, 11, 6}), normal({2, 11, 9})});
       c.add("causal", "num_heads: 2 causal: true", {tokens, tokens, tokens});
       c.add("causal_cross", "causal: true",
             {normal({1, 3, 4}), normal({1, 5, 4}), normal({1, 5, 2})});
       c.add("images", "num_heads: 2", {image, image, normal({2, 6, 2, 3})});
       c.add("tokens_on_image", "num_heads: 2", {normal({2, 3, 4}), image, image});
       c.add("packed", "num_heads: 2", {normal({2, 4, 12})});
       c.add("yolo11", "num_heads: 2 key_dim: 2", {normal({2, 16, 2, 3})}, 2);
     }});

}  // namespace
}  // namespace lungo

#include "device/normalization.hpp"

#include <cmath>

#include "device/backend.hpp"
#include "device/elementwise.hpp"

namespace lungo {
namespace {

LUNGO_KERNEL void set_factors(Index c, float mean, float variance, const Normalization& norm,
                              const NormalizationFactors& factors) {
  const float inverse_deviation = 1 / std::sqrt(variance + norm.epsilon);
  const float scale = inverse_deviation * (norm.gamma != nullptr ? norm.gamma[c] : 1);
  factors.mean[c] = mean;
  factors.inverse_deviation[c] = inverse_deviation;
  factors.scale[c] = scale;
  factors.shift[c] = (norm.beta != nullptr ? norm.beta[c] : 0) - scale * mean;
}

LUNGO_KERNEL void freeze_channel(Index c, const Normalization& norm,
                                 const NormalizationFactors& factors) {
  if (norm.mean_sum == nullptr) return set_factors(c, 0, 1, norm, factors);
  const float weight = norm.weight != nullptr ? *norm.weight : 1;
  const float share = weight == 0 ? 0 : 1 / weight;
  set_factors(c, share * norm.mean_sum[c], share * norm.variance_sum[c], norm, factors);
}

// Measuring from the channel's first value keeps one pass accurate when the mean dwarfs the spread.
LUNGO_KERNEL Pair deviations(float x, float origin) {
  return {x - origin, (x - origin) * (x - origin)};
}

template <typename T>
LUNGO_KERNEL void take_first(Index c, Index inner, const T* x, T* origin) {
  origin[c] = x[c * inner];
}

struct Moments {
  double count = 0;
  double mean = 0;
  double variance = 0;
};

// From the sums of the deviations from `origin`, and of their squares.
constexpr Moments moments_of(double count, double origin, double sum, double squares) {
  const double offset = sum / count;
  const double spread = squares / count - offset * offset;
  return {count, origin + offset, spread < 0 ? 0 : spread};
}

template <typename T, typename Next>
struct FindMoments {
  LUNGO_KERNEL void operator()(Index c, double sum, double squares) const {
    next(c, moments_of(count, origin[c], sum, squares));
  }

  double count;
  const T* origin;
  Next next;
};

template <typename Next>
LUNGO_KERNEL void total_measured(Index /*row*/, Index c, const ChannelSums& measured, double count,
                                 const Next& next) {
  double sum = 0;
  double squares = 0;
  for (Index thread = 0; thread < measured.threads; ++thread) {
    sum += measured.values(thread)[c];
    squares += measured.squares(thread)[c];
  }
  next(c, moments_of(count, 0, sum, squares));
}

struct FinishStatistics {
  LUNGO_KERNEL void operator()(Index c, const Moments& moments) const {
    const double count = moments.count;
    const auto mean = static_cast<float>(moments.mean);
    const auto variance = static_cast<float>(moments.variance);
    set_factors(c, mean, variance, norm, factors);

    if (norm.weight != nullptr) {
      const auto unbiased = static_cast<float>(count > 1 ? count / (count - 1) : 1) * variance;
      accumulate(c, 1, mean, unbiased);
      if (c == 0) *norm.weight = norm.decay * *norm.weight + 1;
    } else if (norm.mean_sum != nullptr) {
      accumulate(c, 1 - norm.decay, mean, variance);
    }
  }

  LUNGO_KERNEL void accumulate(Index c, float share, float mean, float variance) const {
    norm.mean_sum[c] = norm.decay * norm.mean_sum[c] + share * mean;
    norm.variance_sum[c] = norm.decay * norm.variance_sum[c] + share * variance;
  }

  Normalization norm;
  NormalizationFactors factors;
};

// What one worker tells the others: two values for each channel, and how many they stand for.
struct Report {
  static constexpr Index floats_for(Index channels) { return 2 * channels + 1; }

  LUNGO_KERNEL void put(Index c, double first, double second, double count) const {
    values[1 + 2 * c] = static_cast<float>(first);
    values[2 + 2 * c] = static_cast<float>(second);
    if (c == 0) values[0] = static_cast<float>(count);
  }
  LUNGO_KERNEL void operator()(Index c, const Moments& moments) const {
    put(c, moments.mean, moments.variance, moments.count);
  }
  constexpr double count() const { return values[0]; }
  constexpr double first(Index c) const { return values[1 + 2 * c]; }
  constexpr double second(Index c) const { return values[2 + 2 * c]; }

  float* values;
};

// Sums of squares would cancel, so each worker's mean and variance arrive as they are.
LUNGO_KERNEL void pool_moments(Index c, float* reports, const FinishStatistics& finish) {
  Moments all;
  for (int worker = 0; worker < finish.norm.workers; ++worker) {
    const Report one{reports + worker * Report::floats_for(finish.norm.view.channels)};
    if (one.count() == 0) continue;
    const double share = one.count() / (all.count + one.count());
    const double gap = one.first(c) - all.mean;
    all = {all.count + one.count(), all.mean + share * gap,
           (1 - share) * (all.variance + share * gap * gap) + share * one.second(c)};
  }
  if (all.count > 0) finish(c, all);
}

// The gradient before the activation. `other` is as normalize_backward has it.
template <typename Function, bool Adds>
LUNGO_KERNEL float gate(const Function& function, float scale, float shift, float x, float other,
                        float dy) {
  constexpr bool kAtOutput = activations::DerivableAtOutput<Function>;
  if constexpr (Adds && kAtOutput) return dy * activations::derivative(function, other);
  float value = scale * x + shift;
  if constexpr (Adds) value += other;
  // A ReLU's input has the sign of its output.
  if constexpr (kAtOutput && !std::is_same_v<Function, activations::Relu>) value = function(value);
  return dy * activations::derivative(function, value);
}

template <typename Function, bool Adds>
LUNGO_KERNEL Pair store_gated(const Function& function, float scale, float shift, float mean,
                              float x, float other, float dy, float& gated) {
  gated = gate<Function, Adds>(function, scale, shift, x, other, dy);
  return {gated, gated * (x - mean)};
}

// A ReLU's gate is so cheap that both passes apply it. With a slope of 1 it lets all through.
LUNGO_KERNEL Pair through_relu(const activations::Relu& relu, float scale, float shift, float mean,
                               float x, float dy) {
  float gated = 0;
  return store_gated<activations::Relu, false>(relu, scale, shift, mean, x, 0, dy, gated);
}

// How the batch's statistics move with x: dx = scale * gated + tilt * (x - mean) + lift.
struct Corrections {
  float* tilt;
  float* lift;
};

struct SetCorrections {
  LUNGO_KERNEL void operator()(Index c, double sum, double centred_sum, double count) const {
    const double inverse_deviation = factors.inverse_deviation[c];
    const double share = frozen ? 0 : -factors.scale[c] / count;
    corrections.tilt[c] =
        static_cast<float>(share * centred_sum * inverse_deviation * inverse_deviation);
    corrections.lift[c] = static_cast<float>(share * sum);
  }

  NormalizationFactors factors;
  Corrections corrections;
  bool frozen;
};

struct FinishGradients {
  LUNGO_KERNEL void operator()(Index c, double sum, double centred_sum) const {
    if (gradients.gamma != nullptr) {
      gradients.gamma[c] += static_cast<float>(centred_sum * correct.factors.inverse_deviation[c]);
    }
    if (gradients.beta != nullptr) gradients.beta[c] += static_cast<float>(sum);
    if (report.values != nullptr) return report.put(c, sum, centred_sum, count);
    correct(c, sum, centred_sum, count);
  }

  NormalizationGradients gradients;
  SetCorrections correct;
  Report report;  // Null unless the sums go to the process group first.
  double count;
};

LUNGO_KERNEL void correct_from_report(Index c, Report total, const SetCorrections& correct) {
  correct(c, total.first(c), total.second(c), total.count());
}

LUNGO_KERNEL void input_gradient(const activations::Relu& relu, float scale, float shift,
                                 float mean, float tilt, float lift, float x, float dy, float& dx) {
  dx = scale * gate<activations::Relu, false>(relu, scale, shift, x, 0, dy) + tilt * (x - mean) +
       lift;
}

// The scratch holds two values for each channel, the workers' reports, and the partial sums.
struct Scratch {
  static Index before_sums(const ChannelView& view, int workers) {
    return aligned(2 * view.channels) +
           (workers > 1 ? aligned(workers * Report::floats_for(view.channels)) : 0);
  }
  Scratch(const Tensor& memory, const Normalization& norm)
      : per_channel(memory.data),
        reports(memory.data + aligned(2 * norm.view.channels)),
        sums{memory.data + before_sums(norm.view, norm.workers)} {}

  float* per_channel;
  float* reports;
  Tensor sums;
};

template <typename Next>
void measure(Device& device, const Normalization& norm, ConstValues x, const Scratch& scratch,
             const Next& next) {
  const ChannelView& view = norm.view;
  const auto count = static_cast<double>(view.positions());
  if (count == 0) return;
  if (norm.measured) {
    return detail::cpu_for<total_measured<Next>>(device, Grid{1, view.channels}, norm.measured,
                                                 count, next);
  }
  with_views(x.type, [&]<typename T>(ViewAs<T> as) {
    const T* origin = as(x).data;
    if (view.inner != 1) {
      T* firsts = as(MutableValues(scratch.per_channel, x.type)).data;
      parallel_for<take_first<T>>(device, view.channels, view.inner, origin, firsts);
      origin = firsts;
    }
    sum_channels<deviations>(device, view, FindMoments<T, Next>{count, origin, next}, scratch.sums,
                             reads(as(x)), PerChannel{origin});
  });
}

// A worker without a sample takes part too, or the others would wait for it.
void measure_across_workers(Device& device, ConstValues x, const Scratch& scratch,
                            const FinishStatistics& finish) {
  const Normalization& norm = finish.norm;
  const Index each = Report::floats_for(norm.view.channels);
  device.zero(scratch.reports, norm.workers * each);
  measure(device, norm, x, scratch,
          Report{scratch.reports + backend(device).process_group().seat().worker * each});
  backend(device).all_reduce(scratch.reports, norm.workers * each);
  parallel_for<pool_moments>(device, norm.view.channels, scratch.reports, finish);
}

template <typename T>
void find_gradients(Device& device, const Normalization& norm, ViewAs<T> as, ConstValues x,
                    ConstValues other, ConstValues dy, const NormalizationFactors& factors,
                    const NormalizationGradients& gradients, const Tensor& scratch) {
  const ChannelView& view = norm.view;
  const Scratch parts(scratch, norm);
  const bool shares = norm.workers > 1 && !norm.frozen && gradients.x;
  const Index reported = Report::floats_for(view.channels);
  if (view.positions() == 0) {
    if (!shares) return;
    device.zero(parts.reports, reported);
    return backend(device).all_reduce(parts.reports, reported);
  }
  const Corrections corrections{parts.per_channel, parts.per_channel + view.channels};
  const FinishGradients finish{gradients,
                               {factors, corrections, norm.frozen},
                               {shares ? parts.reports : nullptr},
                               static_cast<double>(view.positions())};
  const PerChannel<float> scale{factors.scale};
  const PerChannel<float> shift{factors.shift};
  const PerChannel<float> mean{factors.mean};
  activations::Relu relu{1};
  if (stores_gated_gradient(norm.activation, static_cast<bool>(other))) {
    const MutableValues gated = gradients.addend ? gradients.addend : gradients.x;
    const auto sum_through = [&]<typename F>(const F& function) {
      if constexpr (!std::is_same_v<F, activations::Identity>) {
        if (other) {
          sum_channels<store_gated<F, true>>(device, view, finish, parts.sums, function, scale,
                                             shift, mean, reads(as(x)), reads(as(other)),
                                             reads(as(dy)), writes(as(gated)));
        } else if constexpr (!std::is_same_v<F, activations::Relu>) {
          sum_channels<store_gated<F, false>>(device, view, finish, parts.sums, function, scale,
                                              shift, mean, reads(as(x)), 0.0F, reads(as(dy)),
                                              writes(as(gated)));
        }
      }
    };
    std::visit(sum_through, norm.activation);
    dy = gated;
  } else {
    if (const auto* own = std::get_if<activations::Relu>(&norm.activation)) relu = *own;
    sum_channels<through_relu>(device, view, finish, parts.sums, relu, scale, shift, mean,
                               reads(as(x)), reads(as(dy)));
    if (gradients.addend) apply_epilogue(device, view, dy, {}, gradients.addend);
  }
  if (shares) {
    backend(device).all_reduce(parts.reports, reported);
    parallel_for<correct_from_report>(device, view.channels, finish.report, finish.correct);
  }
  if (!gradients.x) return;
  parallel_for<input_gradient>(device, view, relu, scale, shift, mean, PerChannel{corrections.tilt},
                               PerChannel{corrections.lift}, reads(as(x)), reads(as(dy)),
                               writes(as(gradients.x)));
}

}  // namespace

void freeze(Device& device, const Normalization& norm, const NormalizationFactors& factors) {
  parallel_for<freeze_channel>(device, norm.view.channels, norm, factors);
}

Index normalization_scratch_floats(const Device& device, const ChannelView& view, int workers) {
  return Scratch::before_sums(view, workers) + sum_scratch_floats(device, view);
}

void find_factors(Device& device, const Normalization& norm, ConstValues x,
                  const NormalizationFactors& factors, const Tensor& scratch) {
  if (norm.frozen) {
    freeze(device, norm, factors);
  } else if (norm.workers > 1) {
    measure_across_workers(device, x, {scratch, norm}, {norm, factors});
  } else {
    measure(device, norm, x, {scratch, norm}, FinishStatistics{norm, factors});
  }
}

bool stores_gated_gradient(const Activation& activation, bool adds) {
  return !is_identity(activation) &&
         (adds || !std::holds_alternative<activations::Relu>(activation));
}

void normalize_backward(Device& device, const Normalization& norm, ConstValues x, ConstValues other,
                        ConstValues dy, const NormalizationFactors& factors,
                        const NormalizationGradients& gradients, const Tensor& scratch) {
  with_views(x.type, [&](auto as) {
    find_gradients(device, norm, as, x, other, dy, factors, gradients, scratch);
  });
}

}  // namespace lungo

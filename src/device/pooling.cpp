#include "device/pooling.hpp"

#include <cfloat>

#include "device/backend.hpp"
#include "device/elementwise.hpp"
#include "lungo/channels.hpp"

namespace lungo {
namespace {

struct Span {
  Index begin;
  Index end;
};

constexpr Span inputs_of(const Pooling::Windows& axis, Index output) {
  const Index start = output * axis.stride - axis.pad;
  return {std::max<Index>(start, 0), std::min(start + axis.kernel, axis.input)};
}

constexpr Span outputs_of(const Pooling::Windows& axis, Index input) {
  const Index padded = input + axis.pad;
  return {padded < axis.kernel ? 0 : (padded - axis.kernel) / axis.stride + 1,
          std::min(padded / axis.stride + 1, axis.output)};
}

constexpr Index padded_length(const Pooling::Windows& axis, Index output) {
  const Index start = output * axis.stride - axis.pad;
  return std::max<Index>(std::min(axis.kernel, axis.input + axis.pad - start), 1);
}

struct Pixel {
  Index image;
  Index row;
  Index column;
};

// The input or the output side.
struct Planes {
  constexpr Pixel pixel(Index position) const {
    return {position / (height * width), position / width % height, position % width};
  }
  constexpr ValueIndex index(Index image, Index row, Index column, Index channel) const {
    const Index place = row * width + column;
    const Index pixel = image * height * width + place;
    return {
        planar ? (image * channels + channel) * height * width + place : pixel * channels + channel,
        pixel};
  }
  constexpr ValueIndex index(const Pixel& at, Index channel) const {
    return index(at.image, at.row, at.column, channel);
  }

  Index channels;
  Index height;
  Index width;
  bool planar;
};

struct Geometry {
  explicit Geometry(const Pooling& pooling)
      : rows(pooling.rows),
        columns(pooling.columns),
        in{pooling.channels, rows.input, columns.input, pooling.layout == Layout::kPlanar},
        out{pooling.channels, rows.output, columns.output, in.planar} {}

  constexpr float share(Index row, Index column) const {
    return 1 / static_cast<float>(padded_length(rows, row) * padded_length(columns, column));
  }
  constexpr Choice choice(Index row, Index column) const {
    return static_cast<Choice>(row * in.width + column);
  }

  // The sums of x and of its square over an output's window.
  constexpr Pair window_sums(const float* x, const Pixel& at, Index channel) const {
    const Span down = inputs_of(rows, at.row);
    const Span across = inputs_of(columns, at.column);
    Pair sums;
    for (Index row = down.begin; row < down.end; ++row) {
      for (Index column = across.begin; column < across.end; ++column) {
        const float value = x[in.index(at.image, row, column, channel)];
        sums = {sums.first + value, sums.second + value * value};
      }
    }
    return sums;
  }

  Pooling::Windows rows;
  Pooling::Windows columns;
  Planes in;
  Planes out;
};

// Lets a GPU thread take 16 bytes of channels. An input and an output must both allow it.
template <typename T>
struct InPackets {
  static constexpr int kWidth = detail::kValuesInPacket<T>;
  InPackets(const Pooling& pooling, TensorView<const T> from, TensorView<T> to)
      : takes_packets(pooling.layout == Layout::kChannelsLast && detail::starts_packets(from) &&
                      detail::starts_packets(to)) {}

  bool takes_packets;
};

template <typename T>
struct Max : InPackets<T> {
  template <int Most>
  LUNGO_KERNEL void run(Index position, Index first, Index count) const {
    std::array<float, Most> best;
    std::array<Choice, Most> chosen;
    for (Index c = 0; c < count; ++c) {
      best[c] = -FLT_MAX;
      chosen[c] = -1;
    }
    const Pixel at = geometry.out.pixel(position);
    const Span down = inputs_of(geometry.rows, at.row);
    const Span across = inputs_of(geometry.columns, at.column);
    for (Index row = down.begin; row < down.end; ++row) {
      for (Index column = across.begin; column < across.end; ++column) {
        const auto values = read_run<Most>(&x[geometry.in.index(at.image, row, column, first)]);
        const Choice here = geometry.choice(row, column);
        LUNGO_INDEPENDENT
        for (Index c = 0; c < count; ++c) {
          // Later places have larger numbers. Maxima compile without branches, which would miss.
          const float value = values[c];
          const float so_far = best[c];
          const bool wins = beats(value, so_far);
          const Choice offer = here | -static_cast<Choice>(!wins);
          const Choice held = chosen[c];
          chosen[c] = offer > held ? offer : held;
          best[c] = wins ? value : so_far;
        }
      }
    }
    const ValueIndex to = geometry.out.index(at, first);
    write_run(best, count, &y[to]);
    write_run(chosen, count, choices + to);
  }

  Geometry geometry;
  TensorView<const T> x;
  TensorView<T> y;
  Choice* choices;
};

template <typename T>
struct Average : InPackets<T> {
  template <int Most>
  LUNGO_KERNEL void run(Index position, Index first, Index count) const {
    std::array<float, Most> sums;
    for (Index c = 0; c < count; ++c) sums[c] = 0;
    const Pixel at = geometry.out.pixel(position);
    const Span down = inputs_of(geometry.rows, at.row);
    const Span across = inputs_of(geometry.columns, at.column);
    for (Index row = down.begin; row < down.end; ++row) {
      for (Index column = across.begin; column < across.end; ++column) {
        const auto values = read_run<Most>(&x[geometry.in.index(at.image, row, column, first)]);
        for (Index c = 0; c < count; ++c) sums[c] += values[c];
      }
    }
    const float share = geometry.share(at.row, at.column);
    for (Index c = 0; c < count; ++c) sums[c] *= share;
    write_run(sums, count, &y[geometry.out.index(at, first)]);
  }

  Geometry geometry;
  TensorView<const T> x;
  TensorView<T> y;
};

struct Sample {
  template <int Most>
  LUNGO_KERNEL void run(Index position, Index first, Index count) const {
    const Pixel at = geometry.out.pixel(position);
    for (Index channel = first; channel < first + count; ++channel) {
      const float draw = random.uniform(position * geometry.out.channels + channel);
      pick(at, channel, draw * geometry.window_sums(x, at, channel).first);
    }
  }

  LUNGO_KERNEL void pick(const Pixel& at, Index channel, float threshold) const {
    const Index to = geometry.out.index(at, channel);
    y[to] = 0;
    choices[to] = -1;
    const Span down = inputs_of(geometry.rows, at.row);
    const Span across = inputs_of(geometry.columns, at.column);
    float sum = 0;
    for (Index row = down.begin; row < down.end; ++row) {
      for (Index column = across.begin; column < across.end; ++column) {
        y[to] = x[geometry.in.index(at.image, row, column, channel)];
        choices[to] = geometry.choice(row, column);
        sum += y[to];
        if (sum >= threshold) return;
      }
    }
  }

  Geometry geometry;
  const float* x;
  Random random;
  float* y;
  Choice* choices;
};

struct Expectation {
  template <int Most>
  LUNGO_KERNEL void run(Index position, Index first, Index count) const {
    const Pixel at = geometry.out.pixel(position);
    for (Index channel = first; channel < first + count; ++channel) {
      const Pair sums = geometry.window_sums(x, at, channel);
      y[geometry.out.index(at, channel)] = sums.first == 0 ? 0 : sums.second / sums.first;
    }
  }

  Geometry geometry;
  const float* x;
  float* y;
};

// Each input gathers from the windows that hold it, so that no two items write to one place.
template <typename T, typename Sharing>
struct Gather : InPackets<T> {
  template <int Most>
  LUNGO_KERNEL void run(Index position, Index first, Index count) const {
    std::array<float, Most> sums;
    for (Index c = 0; c < count; ++c) sums[c] = 0;
    const Pixel at = geometry.in.pixel(position);
    const Span down = outputs_of(geometry.rows, at.row);
    const Span across = outputs_of(geometry.columns, at.column);
    for (Index row = down.begin; row < down.end; ++row) {
      for (Index column = across.begin; column < across.end; ++column) {
        const Pixel window{at.image, row, column};
        const ValueIndex from = geometry.out.index(window, first);
        const auto gradients = read_run<Most>(&dy[from]);
        const auto share = sharing.template of_window<Most>(geometry, at, window, first, from);
        for (Index c = 0; c < count; ++c) sums[c] += share(c, gradients[c]);
      }
    }
    write_run(sums, count, &dx[geometry.in.index(at, first)]);
  }

  Geometry geometry;
  Sharing sharing;
  TensorView<const T> dy;
  TensorView<T> dx;
};

// The same sums in the same order, for a whole image with channels last. Rows are zeroed just
// before their first use, so that they are then in the cache.
template <typename T>
LUNGO_KERNEL void scatter_to_chosen(Index image, const Geometry& geometry, TensorView<const T> dy,
                                    const Choice* choices, T* dx) {
  const Planes& in = geometry.in;
  const Planes& out = geometry.out;
  T* plane = dx + in.index(image, 0, 0, 0);
  Index zeroed = 0;
  for (Index row = 0; row < out.height; ++row) {
    const Index rows = row + 1 < out.height ? inputs_of(geometry.rows, row).end : in.height;
    for (const Index end = rows * in.width * in.channels; zeroed < end; ++zeroed)
      plane[zeroed] = 0.0F;
    for (Index column = 0; column < out.width; ++column) {
      const ValueIndex from = out.index(image, row, column, 0);
      for (Index c = 0; c < in.channels; ++c) {
        const Index chosen = choices[from + c];
        if (chosen < 0) continue;
        T& sum = plane[chosen * in.channels + c];
        sum = sum + dy[{from + c, from.pixel}];
      }
    }
  }
}

// Each gives the function that says how much of a window's gradient goes to one of its inputs, for
// the channels of a run. The window's lie from `output` on.
struct ShareIfChosen {
  template <int Most>
  LUNGO_KERNEL auto of_window(const Geometry& geometry, const Pixel& input, const Pixel& /*window*/,
                              Index /*first*/, Index output) const {
    return
        [chosen = read_run<Most>(choices + output), own = geometry.choice(input.row, input.column)](
            Index c, float dy) { return chosen[c] == own ? dy : 0; };
  }
  const Choice* choices;
};

struct ShareEqually {
  template <int Most>
  LUNGO_KERNEL auto of_window(const Geometry& geometry, const Pixel& /*input*/, const Pixel& window,
                              Index /*first*/, Index /*output*/) const {
    return [share = geometry.share(window.row, window.column)](Index /*c*/, float dy) {
      return dy * share;
    };
  }
};

struct ShareOfExpectation {
  template <int Most>
  LUNGO_KERNEL auto of_window(const Geometry& geometry, const Pixel& input, const Pixel& window,
                              Index first, Index /*output*/) const {
    return [&, first](Index c, float dy) {
      const Pair sums = geometry.window_sums(x, window, first + c);
      const float value = x[geometry.in.index(input, first + c)];
      return sums.first == 0 ? 0 : dy * (2 * value - sums.second / sums.first) / sums.first;
    };
  }
  const float* x;
};

template <typename Function>
void for_each_output(Device& device, const Pooling& pooling, const Function& function) {
  const Shape shape{pooling.batch, pooling.channels, pooling.rows.output, pooling.columns.output};
  for_each_channel_run(device, ChannelView::of(shape, pooling.layout), pooling.layout, function);
}

template <typename T, typename Sharing>
void gather(Device& device, const Pooling& pooling, const Sharing& sharing, ViewAs<T> as,
            ConstValues dy, MutableValues dx) {
  const Shape shape{pooling.batch, pooling.channels, pooling.rows.input, pooling.columns.input};
  for_each_channel_run(
      device, ChannelView::of(shape, pooling.layout), pooling.layout,
      Gather<T, Sharing>{{pooling, as(dy), as(dx)}, Geometry(pooling), sharing, as(dy), as(dx)});
}

}  // namespace

void pool_max(Device& device, const Pooling& pooling, ConstValues x, MutableValues y,
              Choice* choices) {
  with_views(y.type, [&]<typename T>(ViewAs<T> as) {
    for_each_output(device, pooling,
                    Max<T>{{pooling, as(x), as(y)}, Geometry(pooling), as(x), as(y), choices});
  });
}

void pool_sample(Device& device, const Pooling& pooling, ConstValues x, Random random,
                 MutableValues y, Choice* choices) {
  for_each_output(device, pooling,
                  Sample{Geometry(pooling), x.as<float>(), random, y.as<float>(), choices});
}

void pool_choice_backward(Device& device, const Pooling& pooling, ConstValues dy,
                          const Choice* choices, MutableValues dx) {
  // Where windows overlap, bf16 would be rounded after each addition.
  const bool sums_alike = !dx.is_bf16() || (pooling.rows.kernel <= pooling.rows.stride &&
                                            pooling.columns.kernel <= pooling.columns.stride);
  if (!device.is_gpu() && pooling.layout == Layout::kChannelsLast && sums_alike && dx.gap == 0 &&
      pooling.batch >= backend(device).threads()) {
    return with_views(dx.type, [&]<typename T>(ViewAs<T> as) {
      detail::cpu_for<scatter_to_chosen<T>>(device, Tasks{pooling.batch}, Geometry(pooling), as(dy),
                                            choices, as(dx).data);
    });
  }
  with_views(dx.type,
             [&](auto as) { gather(device, pooling, ShareIfChosen{choices}, as, dy, dx); });
}

void pool_expectation(Device& device, const Pooling& pooling, ConstValues x, MutableValues y) {
  for_each_output(device, pooling, Expectation{Geometry(pooling), x.as<float>(), y.as<float>()});
}

void pool_expectation_backward(Device& device, const Pooling& pooling, ConstValues x,
                               ConstValues dy, MutableValues dx) {
  gather(device, pooling, ShareOfExpectation{x.as<float>()}, ViewAs<float>(), dy, dx);
}

void pool_average(Device& device, const Pooling& pooling, ConstValues x, MutableValues y) {
  with_views(y.type, [&]<typename T>(ViewAs<T> as) {
    for_each_output(device, pooling,
                    Average<T>{{pooling, as(x), as(y)}, Geometry(pooling), as(x), as(y)});
  });
}

void pool_average_backward(Device& device, const Pooling& pooling, ConstValues dy,
                           MutableValues dx) {
  with_views(dx.type, [&](auto as) { gather(device, pooling, ShareEqually{}, as, dy, dx); });
}

}  // namespace lungo

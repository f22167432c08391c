// Arguments that are loaded and stored for a function, which then sees one value of each. A GPU
// moves them 16 bytes at a time wherever their addresses and the channels allow.
//
//   LUNGO_KERNEL void scale(float x, float factor, float& y) { y = factor * x; }
//   parallel_for<scale>(device, view, reads(x), PerChannel{factors}, writes(y));
//
// The function takes a float for what is read, and a float& for what is written. Any other argument
// is passed as it is. What is written may lie exactly where something else is read.
#pragma once

#include <array>

#include "lungo/channel_view.hpp"
#include "lungo/parallel.hpp"

namespace lungo {

enum class Access { kRead, kWrite, kWriteIfGiven, kUpdate };

/// A tensor of float or Bf16. The functions below make one, of a TensorView or a pointer.
template <typename T, Access How, bool InPackets = false>
struct Operand {
  TensorView<T> view;
};

template <typename T>
Operand<const T, Access::kRead> reads(TensorView<T> view) {
  return {{view.data, view.gap}};
}
template <typename T>
Operand<const T, Access::kRead> reads(T* values) {
  return {{values}};
}
template <typename T>
Operand<T, Access::kWrite> writes(TensorView<T> view) {
  return {view};
}
template <typename T>
Operand<T, Access::kWrite> writes(T* values) {
  return {{values}};
}
/// For a tensor that may be null.
template <typename T>
Operand<T, Access::kWriteIfGiven> writes_if_given(TensorView<T> view) {
  return {view};
}
/// Read, and then written.
template <typename T>
Operand<T, Access::kUpdate> updates(T* values) {
  return {{values}};
}

/// Promises that all of a call's operands, and its channels, allow 16 bytes at a time. No kernel is
/// then compiled for any that do not.
template <typename T, Access How>
Operand<T, How, true> in_packets(Operand<T, How> operand) {
  return {operand.view};
}

/// The function gets the value of its channel.
template <typename T>
struct PerChannel {
  const T* values;
};
template <typename T>
PerChannel(T*) -> PerChannel<std::remove_const_t<T>>;

/// The function gets the Index along ChannelView::outer, of a view whose `inner` is 1.
struct Position {};

namespace detail {

constexpr int kPacketBytes = 16;

template <typename T>
constexpr int kValuesInPacket = kPacketBytes / sizeof(T);

template <typename T>
bool starts_packets(const TensorView<T>& view) {
  return reinterpret_cast<std::uintptr_t>(view.data) % kPacketBytes == 0 &&
         view.gap % kValuesInPacket<T> == 0;
}

struct alignas(kPacketBytes) Packet {
  std::array<std::uint32_t, 4> words;
};

// `Width` is 1, or fills whole packets.
template <int Width, typename T, typename Value>
LUNGO_KERNEL void load_run(const T* from, Value* to) {
  if constexpr (Width == 1) {
    *to = *from;
  } else {
    LUNGO_UNROLL_ALL_ON_GPU
    for (int first = 0; first < Width; first += kValuesInPacket<T>) {
      const Packet packet = *reinterpret_cast<const Packet*>(from + first);
      LUNGO_UNROLL_ALL_ON_GPU
      for (int k = 0; k < kValuesInPacket<T>; ++k) {
        const std::uint32_t word = packet.words[k * sizeof(T) / 4];
        to[first + k] = std::bit_cast<Value>(sizeof(T) == 4 ? word : (word >> (k % 2 * 16)) << 16);
      }
    }
  }
}

template <typename T>
LUNGO_KERNEL std::uint32_t word_of(const T* values, const T* /*type*/) {
  return std::bit_cast<std::uint32_t>(*values);
}

LUNGO_KERNEL std::uint32_t word_of(const float* values, const Bf16* /*type*/) {
  Bf16 low{};
  Bf16 high{};
  low = values[0];
  high = values[1];
  return low.bits | std::uint32_t{high.bits} << 16;
}

template <int Width, typename Value, typename T>
LUNGO_KERNEL void store_run(const Value* from, T* to) {
  if constexpr (Width == 1) {
    *to = *from;
  } else {
    LUNGO_UNROLL_ALL_ON_GPU
    for (int first = 0; first < Width; first += kValuesInPacket<T>) {
      Packet packet;
      LUNGO_UNROLL_ALL_ON_GPU
      for (int k = 0; k < 4; ++k) packet.words[k] = word_of(from + first + k * 4 / sizeof(T), to);
      *reinterpret_cast<Packet*>(to + first) = packet;
    }
  }
}

// What a thread holds of an argument, for `Width` neighbouring channels. This one is a plain value.
template <typename Argument, int Width>
struct Held {
  LUNGO_KERNEL Held(const Argument& given, Index /*channel*/) : value(given) {}
  LUNGO_KERNEL void load(ValueIndex /*at*/) {}
  LUNGO_KERNEL const Argument& operator[](int /*k*/) const { return value; }
  LUNGO_KERNEL void store(ValueIndex /*at*/) const {}

  const Argument& value;
};

template <typename T, Access How, bool InPackets, int Width>
struct Held<Operand<T, How, InPackets>, Width> {
  LUNGO_KERNEL Held(const Operand<T, How, InPackets>& given, Index /*channel*/)
      : view(given.view) {}
  LUNGO_KERNEL void load(ValueIndex at) {
    if constexpr (How == Access::kRead || How == Access::kUpdate)
      load_run<Width>(&view[at], values.data());
  }
  LUNGO_KERNEL float& operator[](int k) { return values[k]; }
  LUNGO_KERNEL void store(ValueIndex at) const {
    if constexpr (How != Access::kRead) {
      if (How != Access::kWriteIfGiven || view.data != nullptr)
        store_run<Width>(values.data(), &view[at]);
    }
  }

  TensorView<T> view;
  std::array<float, Width> values{};
};

template <typename T, int Width>
struct Held<PerChannel<T>, Width> {
  LUNGO_KERNEL Held(const PerChannel<T>& given, Index channel) {
    LUNGO_UNROLL_ALL_ON_GPU
    for (int k = 0; k < Width; ++k) values[k] = given.values[channel + k];
  }
  LUNGO_KERNEL void load(ValueIndex /*at*/) {}
  LUNGO_KERNEL float operator[](int k) const { return values[k]; }
  LUNGO_KERNEL void store(ValueIndex /*at*/) const {}

  std::array<float, Width> values{};
};

template <int Width>
struct Held<Position, Width> {
  LUNGO_KERNEL Held(const Position& /*given*/, Index /*channel*/) {}
  LUNGO_KERNEL void load(ValueIndex at) { position = at.pixel; }
  LUNGO_KERNEL Index operator[](int /*k*/) const { return position; }
  LUNGO_KERNEL void store(ValueIndex /*at*/) const {}

  Index position = 0;
};

template <int Width, typename Argument>
LUNGO_KERNEL Held<Argument, Width> hold(const Argument& given, Index channel) {
  return {given, channel};
}

template <typename Argument>
struct OperandTraits {
  static constexpr int kWidth = 1;
  static constexpr bool kInPackets = false;
  static bool takes_packets(const Argument& /*argument*/) { return true; }
  static bool lies_flat(const Argument& /*argument*/) { return true; }
};

template <typename T, Access How, bool InPackets>
struct OperandTraits<Operand<T, How, InPackets>> {
  static constexpr int kWidth = kValuesInPacket<T>;
  static constexpr bool kInPackets = InPackets;
  static bool takes_packets(const Operand<T, How, InPackets>& one) {
    return starts_packets(one.view);
  }
  static bool lies_flat(const Operand<T, How, InPackets>& one) { return one.view.gap == 0; }
};

template <typename Argument>
constexpr bool kAsksWhere = std::is_same_v<Argument, Position>;
template <typename T>
constexpr bool kAsksWhere<PerChannel<T>> = true;  // NOLINT(misc-definitions-in-headers)

// A function with its arguments. One that is summed returns a Pair.
template <auto Function, typename... Arguments>
struct Elementwise {
  static constexpr int kWidth = std::max({OperandTraits<Arguments>::kWidth...});
  static constexpr bool kInPackets = (OperandTraits<Arguments>::kInPackets || ...);
  static constexpr bool kNeedsView = (kAsksWhere<Arguments> || ...);

  explicit Elementwise(const Arguments&... given)
      : arguments(given...),
        takes_packets((OperandTraits<Arguments>::takes_packets(given) && ...)),
        lies_flat(!kNeedsView && (OperandTraits<Arguments>::lies_flat(given) && ...)) {}

  LUNGO_KERNEL Pair operator()(ValueIndex at, Index channel) const {
    return arguments.apply(One{at, channel});
  }

  // Takes `Width` channels from `channel` on, at every `step`-th position, and adds to `sums`.
  template <int Width>
  struct Column {
    LUNGO_KERNEL void operator()(const Arguments&... given) const {
      walk(hold<Width>(given, channel)...);
    }
    LUNGO_KERNEL void walk(Held<Arguments, Width>... held) const {
      for (Index position = first; position < view.outer; position += step) {
        const ValueIndex at{position * view.channels + channel, position};
        (held.load(at), ...);
        LUNGO_UNROLL_ALL_ON_GPU
        for (int k = 0; k < Width; ++k) {
          const Pair term = call(held[k]...);
          sums[k] = {sums[k].first + term.first, sums[k].second + term.second};
        }
        (held.store(at), ...);
      }
    }

    ChannelView view;
    Index channel;
    Index first;
    Index step;
    Pair* sums;
  };

  Pack<Arguments...> arguments;
  bool takes_packets;
  bool lies_flat;  // Its tensors may as well be taken for one long row.

 private:
  template <typename... Values>
  LUNGO_KERNEL static Pair call(Values&&... values) {
    if constexpr (std::is_void_v<decltype(Function(values...))>) {
      Function(values...);
      return {};
    } else {
      return Function(values...);
    }
  }

  struct One {
    LUNGO_KERNEL Pair operator()(const Arguments&... given) const {
      return visit(hold<1>(given, channel)...);
    }
    LUNGO_KERNEL Pair visit(Held<Arguments, 1>... held) const {
      (held.load(at), ...);
      const Pair term = call(held[0]...);
      (held.store(at), ...);
      return term;
    }

    ValueIndex at;
    Index channel;
  };
};

}  // namespace detail
}  // namespace lungo

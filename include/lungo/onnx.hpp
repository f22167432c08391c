// A layer's ONNX form, in opset 16. Operators are functions, so that it reads as a formula:
//
//   void to_onnx(const Translation& t) const { t.give(op("Tanh", {t.bottom()}) * gain_); }
#pragma once

#include <functional>
#include <variant>

#include "lungo/layer.hpp"

namespace lungo::deploy {

/// As ONNX numbers them.
enum class Type { kFloat = 1, kByte = 2, kInt8 = 3, kInt64 = 7, kBool = 9 };

using Ints = std::vector<Index>;

class Builder;

/// A tensor of the graph. One without a name stands for an optional input that is left out.
struct Wire {
  Builder* builder = nullptr;
  std::string name;
};

struct Attribute {
  std::string name;
  std::variant<Index, float, std::string, Ints> value;
};

/// The graph that is being written.
class Builder {
 public:
  virtual ~Builder() = default;

  virtual Wire floats(const Shape& shape, std::span<const float> values) = 0;
  Wire floats(const std::vector<float>& values) { return floats({std::ssize(values)}, values); }
  Wire scalar(float value) { return floats({}, {&value, 1}); }
  virtual Wire ints(const Shape& shape, std::span<const Index> values) = 0;
  Wire ints(const Ints& values) { return ints({std::ssize(values)}, values); }
  Wire index(Index value) { return ints({}, {&value, 1}); }
  /// Of kByte or kInt8.
  virtual Wire bytes(Type type, const Shape& shape, std::span<const std::uint8_t> values) = 0;

  virtual std::vector<Wire> add(const std::string& type, const std::vector<Wire>& inputs,
                                const std::vector<Attribute>& attributes, int outputs) = 0;

  /// What one turn of a loop gives.
  struct Turn {
    Wire goes_on;  ///< A scalar truth value.
    std::vector<Wire> carried;
  };
  /// Takes up to `most` turns, each from the floats that the last one carried. `turn` may read any
  /// wire made before.
  virtual std::vector<Wire> loop(Index most, const std::vector<Wire>& carried,
                                 const std::function<Turn(const std::vector<Wire>&)>& turn) = 0;
};

/// What a layer's `to_onnx` is given. It must `give` each top, or `refuse`.
class Translation {
 public:
  virtual ~Translation() = default;

  virtual Builder& builder() const = 0;
  /// At the net's own batch, and at the bound of what depends on data.
  virtual const Declaration& declared() const = 0;
  const Shape& bottom_shape(int i = 0) const { return declared().inputs[i]; }
  int bottoms() const { return static_cast<int>(declared().inputs.size()); }
  int tops() const { return static_cast<int>(declared().outputs.size()); }
  /// These throw Error if that size is not known before the model runs.
  virtual Index bottom_size(int axis, int i = 0) const = 0;
  virtual Index top_size(int axis, int i = 0) const = 0;

  virtual Wire bottom(int i = 0) const = 0;
  std::vector<Wire> all_bottoms() const;
  virtual void give(const Wire& wire, int top = 0) const = 0;
  /// The same values in the shape of top 0.
  virtual Wire shaped_as_top(const Wire& x) const = 0;

  /// Filters into which a BatchNorm was folded have a bias, even if they declared none.
  virtual int weights() const = 0;
  /// In its declared shape, or in another of that count.
  virtual Wire weight(int i, const std::optional<Shape>& shape = {}) const = 0;
  virtual std::span<const float> weight_values(int i) const = 0;
  /// Shaped to line up with the channels of bottom 0.
  Wire channel_weight(int i) const;

  /// These two run the layer itself. The first is for one that reads only the heights and widths of
  /// its bottoms, and the second for one that only scales and shifts each channel.
  virtual void give_constant() const = 0;
  virtual void give_scale_and_shift() const = 0;
  /// The values of a bottom that came from `give_constant`, or else null.
  virtual const std::vector<float>* constant_bottom(int i) const = 0;

  /// Throws the Error of a layer that cannot be exported.
  [[noreturn]] static void refuse(const std::string& reason);
};

/// Any operator with one output.
Wire op(const std::string& type, const std::vector<Wire>& inputs,
        const std::vector<Attribute>& attributes = {});

// They broadcast as NumPy's do. Adding 0 and multiplying by 1 add nothing to the graph.
Wire operator+(const Wire& a, const Wire& b);
Wire operator-(const Wire& a, const Wire& b);
Wire operator*(const Wire& a, const Wire& b);
Wire operator/(const Wire& a, const Wire& b);
Wire operator+(const Wire& a, float b);
Wire operator*(const Wire& a, float b);

Wire above(const Wire& x, float limit);
Wire at_least(const Wire& x, float limit);
Wire clip(const Wire& x, float least, float most);
Wire where(const Wire& condition, const Wire& x, float otherwise);
Wire cast(const Wire& x, Type type);

/// A 0 keeps the size of that axis, and -1 takes what is left.
Wire reshape(const Wire& x, const Ints& dims);
Wire transpose(const Wire& x, const Ints& order);
Wire unsqueeze(const Wire& x, const Ints& axes);
Wire concat(const std::vector<Wire>& parts, Index axis);
Wire slice(const Wire& x, Index axis, Index first, Index end);
/// Drops the axis.
Wire pick(const Wire& x, Index axis, Index place);
Wire gather(const Wire& x, Index axis, const Ints& places);
/// Adds `count` of `value` at the end of one axis.
Wire pad(const Wire& x, int rank, int axis, Index count, const Wire& value);

/// The axes from `first` up to, but not including, `end`.
Ints axes_between(int first, int end);
/// A scalar, known when the model runs.
Wire size_of(const Wire& x, Index axis);
/// The floats from 0 up to that size.
Wire places_along(const Wire& x, Index axis);
Wire filled_like(const Wire& x, float value);

struct Highest {
  Wire values;
  Wire places;
};
/// Best first. The earlier place wins a tie.
Highest highest(const Wire& x, Index count, Index axis = -1);

}  // namespace lungo::deploy

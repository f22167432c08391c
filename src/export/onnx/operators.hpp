// ONNX's operators as functions, so that a translation reads as a formula.
#pragma once

#include "export/onnx/builder.hpp"

namespace lungo::deploy {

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

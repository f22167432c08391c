#include "layers/regions/rois.hpp"

#include <fmt/core.h>

#include <cmath>

namespace lungo {
namespace {

constexpr const char* kCheckOrder = "check the order of its bottoms against docs/mask-rcnn.md";

void require_positive(float value, const char* field, const Location& where) {
  if (value > 0 && std::isfinite(value)) return;
  throw Error(where, fmt::format("its `{}` is {}", field, value), "make it more than 0");
}

}  // namespace

Index row_count(const Declaration& d, int input, int values, const char* what) {
  const Shape& shape = d.inputs[input];
  // Fast R-CNN's nets give their RoIs two more axes of size 1.
  if (shape.rank() > 1 && (shape[shape.rank() - 1] == values || shape.count(1) == values))
    return shape.count() / values;
  throw Error(fmt::format("bottom {} must hold {} in rows of {} values, but has shape {}",
                          input + 1, what, values, shape.str()),
              kCheckOrder);
}

void require_count(const Declaration& d, int input, Index count, const char* what) {
  if (d.inputs[input].count() == count) return;
  throw Error(fmt::format("bottom {} must hold {}, which makes {} values, but has shape {}",
                          input + 1, what, count, d.inputs[input].str()),
              "check the order of its bottoms, and `num_output` in the layers that make them");
}

const Shape& images_at(const Declaration& d, int input) {
  if (d.inputs[input].rank() == 4) return d.inputs[input];
  throw Error(
      fmt::format("bottom {} needs 4 axes, but has shape {}", input + 1, d.inputs[input].str()),
      kCheckOrder);
}

void declare_host_work(Declaration& d, std::initializer_list<int> inputs) {
  for (const int input : inputs) d.host_values += d.inputs[input].count();
  for (const Declaration::Output& output : d.outputs) d.host_values += output.shape.count();
  declare_no_gradients(d);
}

void declare_no_gradients(Declaration& d) {
  for (int input = 0; input < std::ssize(d.inputs); ++input)
    d.inputs_without_gradient.push_back(input);
}

Index positive_count(const Params& params, const char* field) {
  const auto count = params.get<Index>(field);
  if (count >= 1) return count;
  throw Error(params.where(field), fmt::format("it needs a `{}` of 1 or more", field), "set one");
}

float positive_number(const Params& params, const char* field) {
  require_positive(params.get<float>(field), field, params.where(field));
  return params.get<float>(field);
}

float ratio_in(const Params& params, const char* field) {
  const auto value = params.get<float>(field);
  if (value >= 0 && value <= 1) return value;
  throw Error(params.where(field), fmt::format("its `{}` is {}", field, value),
              "give a number from 0 to 1");
}

std::vector<float> positive_numbers(const Params& params, const char* field,
                                    std::vector<float> fallback) {
  if (!params.has(field)) return fallback;
  std::vector<float> values = params.list<float>(field);
  for (int i = 0; i < std::ssize(values); ++i)
    require_positive(values[i], field, params.where(field, i));
  return values;
}

}  // namespace lungo

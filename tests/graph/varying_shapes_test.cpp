// Nets in which the size of an axis depends on data.
#include "support/nets.hpp"

namespace lungo::test {
namespace {

using namespace verify;

// The first `length` places along `axis`, or the same padded with zeros if that is longer.
Array resized(const Array& from, int axis, Index length) {
  Array to{from.shape.with(axis, length)};
  to.values.resize(to.shape.count());
  const Index run = std::min(from.shape.count(axis), to.shape.count(axis));
  for (Index outer = 0; outer < to.shape.count(0, axis); ++outer) {
    std::copy_n(from.values.begin() + outer * from.shape.count(axis), run,
                to.values.begin() + outer * to.shape.count(axis));
  }
  return to;
}

// Keeps as many rows of its first bottom as the value in its second says.
class FirstRows : public Layer {
 public:
  explicit FirstRows(const LayerSpec& spec) : axis_(spec.params.child("crop_param")) {}

  void declare(Declaration& d) const override {
    d.outputs.push_back({.shape = d.inputs[0], .depends_on_data = true});
    d.inputs_without_gradient = {1};
  }

  void forward(const Context& c) const override {
    const auto rows = static_cast<Index>(host(c, c.inputs[1]).values[0]);
    const Array kept = resized(host(c, c.inputs[0]), axis_.as_written(), rows);
    c.shrink_output(0, kept.shape);
    c.device.write(kept.values, c.outputs[0].data);
  }

  void backward(const Context& c) const override {
    const int axis = axis_.as_written();
    c.device.write(resized(host(c, c.output_gradients[0]), axis, c.inputs[0].shape[axis]).values,
                   c.input_gradients[0].data);
  }

 private:
  static Array host(const Context& c, const Tensor& tensor) {
    return {tensor.shape, backend(c.device).to_host(tensor.data, tensor.count())};
  }

  Axis axis_;
};

const RegisterLayer<FirstRows> kFirstRows({.name = "TestFirstRows",
                                           .inputs = {2},
                                           .options = {"crop_param"}});

constexpr Index kMostRows = 6;

std::string first_rows(const std::string& blob, const std::string& count, int axis) {
  return "layer { type: 'TestFirstRows' bottom: ['" + blob + "', '" + count + "'] top: '" + blob +
         "' crop_param { axis: " + std::to_string(axis) + " } }\n";
}

// x0 holds images, and x1 a label for each of their rows.
Specimen classifier(int axis, Index rows) {
  return {.inputs = {normal(Shape{2, 3, 4, 5}.with(axis, rows)),
                     labels(Shape{2, 4, 4}.with(axis, rows), 3)},
          .layers = R"(
    layer { name: "conv" type: "Convolution" bottom: "x0" top: "y"
            convolution_param { num_output: 4 kernel_size: 3 pad: 1 } }
    layer { type: "ReLU" bottom: "y" top: "y" relu_param { negative_slope: 0.1 } }
    layer { name: "norm" type: "BatchNorm" bottom: "y" top: "y" }
    layer { name: "fc" type: "InnerProduct" bottom: "y" top: "scores"
            inner_product_param { num_output: 3 axis: 3 } }
    layer { type: "SoftmaxWithLoss" bottom: ["scores", "x1"] top: "loss" softmax_param { axis: 3 } })"};
}

// The gradients and statistics that a pass over nothing leaves: zeros, and what there was.
Arrays untouched(const Arrays& results, const Arrays& given) {
  Arrays expected;
  for (const auto& [name, array] : results) {
    expected[name] = given.contains(name)
                         ? given.at(name)
                         : Array{array.shape, std::vector<float>(array.shape.count())};
  }
  return expected;
}

TEST(VaryingShapes, GiveWhatAStaticNetOfTheSameRowsGives) {
  const auto plain = open_test_device(false);
  for (const int axis : {0, 2}) {
    Specimen specimen = classifier(axis, kMostRows);
    specimen.inputs.push_back(normal({1}));
    specimen.layers = first_rows("x0", "x2", axis) + first_rows("x1", "x2", axis) + specimen.layers;
    for (const bool optimize : {false, true}) {
      const auto device = open_test_device(optimize);
      Trial varying(specimen, *device, optimize, 1);
      const Arrays& given = varying.given();
      EXPECT_TRUE(mentions(node_types(varying.net()),
                           {optimize ? "Convolution+ReLU" : "Convolution ReLU"}));

      for (const Index rows : {3, 0, 6, 1}) {
        SCOPED_TRACE(testing::Message()
                     << rows << " rows on axis " << axis << ", optimize " << optimize);
        for (const char* name : {"norm[0]", "norm[1]", "norm[2]"})
          varying.set(name, given.at(name).values);
        varying.set("x2", std::vector{static_cast<float>(rows)});
        const Arrays results = varying.run();
        if (rows == 0) {
          EXPECT_TRUE(within(compare(untouched(results, given), results), 0));
          continue;
        }
        Trial fixed(classifier(axis, rows), *plain, false, 1);
        for (const char* name : {"x0", "x1"})
          fixed.set(name, resized(given.at(name), axis, rows).values);
        Arrays expected = fixed.run();
        Array& gradient = expected.at(gradient_name("x0"));
        gradient = resized(gradient, axis, kMostRows);
        EXPECT_TRUE(within(compare(expected, results), 1e-4));
      }
    }
  }
}

// Two blobs whose rows x2 and x3 count, and the error that `layers` meet with 2 and 3 of them.
std::string error_with_unequal_rows(const std::string& layers, int axis, bool optimize) {
  const Draw image = normal({4, 4, 4, 4});
  const auto device = open_test_device(optimize);
  Trial trial({.inputs = {image, image, normal({1}), normal({1})},
               .layers = first_rows("x0", "x2", axis) + first_rows("x1", "x3", axis) + layers},
              *device, optimize, 1);
  trial.set("x2", std::vector{2.0F});
  trial.set("x3", std::vector{3.0F});
  return error_of([&] { trial.forward(); });
}

TEST(VaryingShapes, ThatStopFittingAreReportedFusedOrNot) {
  for (const bool optimize : {false, true}) {
    for (const std::string head :
         {"type: 'BatchNorm'",
          "type: 'Convolution' convolution_param { num_output: 4 kernel_size: 1 }"}) {
      const std::string sum = "layer { " + head +
                              " bottom: 'x0' top: 'y' }\n"
                              "layer { type: 'Eltwise' bottom: ['y', 'x1'] top: 'sum' }";
      EXPECT_TRUE(mentions(error_with_unequal_rows(sum, 0, optimize),
                           {"2x4x4x4 and 3x4x4x4", "net.prototxt:"}))
          << head << ", optimize " << optimize;
    }
    EXPECT_TRUE(mentions(
        error_with_unequal_rows("layer { name: 'fc' type: 'InnerProduct' bottom: 'x0' top: 'y' "
                                "inner_product_param { num_output: 2 } }",
                                2, optimize),
        {"layer `fc`", "its weights would be 2x32 and not 2x64"}));
  }
}

}  // namespace
}  // namespace lungo::test

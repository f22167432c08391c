// Splits, joins and reshapes that copy nothing.
#include "plan/views.hpp"

#include "format/prototxt.hpp"
#include "support/net_writer.hpp"
#include "support/nets.hpp"

namespace lungo::test {
namespace {

using namespace verify;

// How many parts the steps of the views copy, in both directions.
int copies_in(const Net& net) {
  const Plan& plan = net.plan();
  const auto owner = [&](BufferId id) {
    return plan.buffers[id].whole == kNoBuffer ? id : plan.buffers[id].whole;
  };
  int copies = 0;
  for (const Step& step : plan.steps) {
    const bool forward = step.kind == Step::Kind::kForward;
    if (!net.graph().nodes[step.node].declaration.view ||
        !(forward || step.kind == Step::Kind::kBackward))
      continue;
    for (const BufferId in : forward ? step.inputs : step.input_gradients) {
      for (const BufferId out : forward ? step.outputs : step.output_gradients)
        copies += in != kNoBuffer && owner(in) != owner(out) ? 1 : 0;
    }
  }
  return copies;
}

// The block of today's YOLOs, and their pyramid of pools, with a joined upsampling between.
Specimen detector_blocks(bool trains) {
  NetWriter net;
  const auto convolve = [&](const std::string& x, Index channels, int kernel) {
    return net.add("SiLU", {net.normalize(x, channels, kernel)});
  };
  // As in a real net, the memory's peak is there, and not in a small layer's workspace.
  const std::string stem = net.add("Pooling", {convolve("x0", 64, 1)},
                                   "pooling_param { pool: AVE kernel_size: 4 stride: 4 }");
  NetWriter::Blobs parts = net.add("Slice", {convolve(stem, 32, 1)}, "", 2);
  for (int i = 0; i < 2; ++i)
    parts.push_back(
        net.add("Eltwise", {parts.back(), convolve(convolve(parts.back(), 16, 3), 16, 3)}));
  const std::string block = convolve(net.add("Concat", parts), 16, 1);
  parts = {net.add("SiLU", {net.convolve(block, 8, 3, "stride: 2")})};
  for (int i = 0; i < 2; ++i)
    parts.push_back(
        net.add("Pooling", {parts.back()}, "pooling_param { pool: AVE kernel_size: 3 pad: 1 }"));
  const std::string enlarged = net.add("Upsample", {convolve(net.add("Concat", parts), 8, 1)},
                                       "upsample_param { scale: 2 }");
  net.convolve(net.add("Concat", {enlarged, block}), 5, 1);
  return {{normal({2, 8, 48, 40})}, net.text(), trains ? Phase::kTrain : Phase::kTest, trains};
}

TEST(Views, LetADetectorsBlocksRunWithoutACopy) {
  for (const bool trains : {false, true}) {
    const Specimen net = detector_blocks(trains);
    const auto oracle = open_cpu({.optimize = false});
    Trial plain(net, *oracle, false, 1);
    EXPECT_EQ(copies_in(plain.net()), trains ? 22 : 11);
    const auto device = open_cpu({});
    Trial tuned(net, *device, true, 1);
    EXPECT_EQ(copies_in(tuned.net()), 0);
    EXPECT_TRUE(within(compare(plain.run(), tuned.run()), 5e-4));
  }
}

// A plan that must be smaller gives them up.
TEST(Views, ChangeNoBitOfAGradientInEitherType) {
  const Params params =
      PrototxtReader("batch=2,size=64").read_net(source_path("bench/splits_and_joins.prototxt"));
  for (const bool bf16 : {false, true}) {
    const auto device = open_cpu({.bf16 = bf16, .emulate_bf16 = bf16});
    const auto gradients = [&](bool with_views) {
      Model model(*device);
      Net& net = model.add(params, kTraining);
      if (!with_views) net.replan(0, net.plan().arena_floats - 1);
      EXPECT_EQ(copies_in(net) == 0, with_views);
      model.allocate(1);
      net.forward();
      net.backward();
      return device->to_host(model.weights().gradients(), model.weights().trained_floats());
    };
    const std::vector<float> found = gradients(true);
    EXPECT_GT(root_mean_square(found), 0);
    EXPECT_TRUE(found == gradients(false)) << "bf16: " << bf16;
  }
}

TEST(Views, OfAReshapeShareEvenWhatIsReadLater) {
  NetWriter net;
  const std::string x = net.add("TanH", {"x0"});
  const std::string flat =
      net.add("Flatten", {net.add("Reshape", {x}, "reshape_param { shape { dim: [0, 3, -1] } }")});
  net.add("InnerProduct", {flat}, "inner_product_param { num_output: 3 }");
  net.add("Softmax", {x});
  const Specimen specimen{{normal({4, 6, 5})}, net.text()};
  const auto device = open_test_device();
  Trial tuned(specimen, *device, true, 1);
  EXPECT_EQ(copies_in(tuned.net()), 0);
  EXPECT_TRUE(within(
      compare(Trial(specimen, *open_test_device(false), false, 1).run(), tuned.run()), 1e-4));
}

TEST(Views, AreNoTransposeOfAnAxisThatMayGrow) {
  const TestNet net(R"(
    layer { type: "Input" top: "x" input_param { shape { dim: [1, 5] } } }
    layer { type: "Permute" bottom: "x" top: "y" permute_param { order: [1, 0] } })",
                    {});
  EXPECT_FALSE(net->graph().nodes[1].declaration.view);
}

TEST(Views, AlongTheBatchAreStretchesWhereTheyAreAligned) {
  for (const Index width : {64, 65}) {
    NetWriter net;
    const NetWriter::Blobs halves =
        net.add("Slice", {net.add("TanH", {"x0"})}, "slice_param { axis: 0 }", 2);
    const std::string joined =
        net.add("Concat", {net.add("Softmax", {halves[1]}), net.add("Softmax", {halves[0]})},
                "concat_param { axis: 0 }");
    net.add("InnerProduct", {joined}, "inner_product_param { num_output: 3 }");
    const Specimen specimen{{normal({6, width})}, net.text()};
    const auto device = open_test_device();
    Trial tuned(specimen, *device, true, 1);
    const std::vector<Part> parts = find_views(tuned.net().graph());
    EXPECT_EQ(std::ranges::count_if(parts, [](const Part& part) { return part.first > 0; }),
              width == 64 ? 2 : 0);
    EXPECT_TRUE(within(
        compare(Trial(specimen, *open_test_device(false), false, 1).run(), tuned.run()), 1e-4));
  }
}

// Any blob may be split, joined or read again, at any time and by layers that take gaps or not.
Specimen random_splits_and_joins(int seed) {
  Index draws = 0;
  const auto below = [&](Index count) { return Random(seed).below(draws++, count); };
  NetWriter net;
  std::vector<std::pair<std::string, Index>> blobs = {{net.convolve("x0", 12, 1), 12}};
  std::set<std::string> read;
  const auto take = [&](Index back) {
    const auto blob = blobs.rbegin()[std::min(back, std::ssize(blobs) - 1)];
    read.insert(blob.first);
    return blob;
  };
  for (int layer = 0; layer < 12; ++layer) {
    const Index kind = below(10);
    const auto [x, channels] = take(below(3) == 0 ? below(6) : 0);
    const Index wanted = std::array<Index, 4>{2, 5, 16, 20}[below(4)];
    if (kind < 2 && channels > 1) {
      const Index cut = 1 + below(channels - 1);
      const auto parts =
          net.add("Slice", {x}, fmt::format("slice_param {{ slice_point: {} }}", cut), 2);
      blobs.insert(blobs.end(), {{parts[0], cut}, {parts[1], channels - cut}});
    } else if (kind < 5 && channels < 40) {
      const auto second = take(1 + below(3) / 2);
      const auto first = take(2);
      const char* stops = below(8) == 0 ? "propagate_down: [true, false, true]" : "";
      blobs.emplace_back(net.add("Concat", {first.first, second.first, x}, stops),
                         first.second + second.second + channels);
    } else if (kind < 7) {
      blobs.emplace_back(net.convolve(x, wanted, kind == 5 ? 1 : 3), wanted);
    } else if (kind == 7) {
      blobs.emplace_back(net.add("SiLU", {net.add("Eltwise", {x, net.normalize(x, channels, 1)})}),
                         channels);
    } else if (kind == 8) {
      blobs.emplace_back(net.add(below(2) == 0 ? "TanH" : "Sigmoid", {x}), channels);
    } else {
      blobs.emplace_back(
          below(2) == 0
              ? net.convolve(x, channels, 3, fmt::format("group: {}", channels))
              : net.add("Pooling", {x}, "pooling_param { pool: AVE kernel_size: 3 pad: 1 }"),
          channels);
    }
  }
  // An output is kept, and so takes no part.
  for (const auto& [blob, channels] : blobs) {
    if (read.contains(blob)) continue;
    if (below(6) == 0 && blob != blobs.back().first) {
      net.add("Silence", {blob}, "", 0);
    } else {
      net.convolve(blob, 3, 1);
    }
  }
  return {{normal({1 + below(4), 3, 5, 6})}, net.text(), Phase::kTrain, seed % 4 != 0};
}

TEST(Views, ChangeNoResultOfRandomSplitsAndJoins) {
  const auto plain = open_test_device(false);
  const auto tuned = open_test_device(true);
  const int nets = tuned->is_gpu() ? 100 : 300;
  int with_gaps = 0;
  for (int seed = 0; seed < nets; ++seed) {
    const Specimen specimen = random_splits_and_joins(seed);
    Trial optimised(specimen, *tuned, true, seed);
    with_gaps += std::ranges::any_of(optimised.net().plan().buffers, &Buffer::gap) ? 1 : 0;
    EXPECT_TRUE(
        within(compare(Trial(specimen, *plain, false, seed).run(), optimised.run(), 0.1), 1e-3))
        << "seed " << seed << ":\n"
        << specimen.prototxt();
  }
  EXPECT_GT(with_gaps, tuned->is_gpu() ? nets / 30 : nets / 3);
}

}  // namespace
}  // namespace lungo::test

// PyTorch's checkpoints, as weights and as nets.
#include <filesystem>

#include "format/pytorch/yolo_net.hpp"
#include "lungo/random.hpp"
#include "support/pickles.hpp"
#include "support/testing.hpp"
#include "support/zip_file.hpp"

namespace lungo::test {
namespace {

using pickle::Code;

StoredWeights weights_of_pickle(const Code& value) {
  return pytorch::Checkpoint(zip_of(pickle::files_of(value)), "a.pt").weights();
}

std::string fault_of_pickle(const Code& value) {
  return error_of([&] { weights_of_pickle(value); });
}

std::string fault_of_net(const Code& value) {
  return error_of(
      [&] { pytorch::yolo_net_in(pytorch::Checkpoint(zip_of(pickle::files_of(value)), "a.pt")); });
}

Code replaced_in(Code code, const Code& old, const Code& now) {
  EXPECT_NE(code.find(old), std::string::npos);
  return code.replace(code.find(old), old.size(), now);
}

TEST(Checkpoint, ATensorMayLieInAnyOrderInItsStorage) {
  const StoredWeights weights =
      weights_of_pickle(pickle::dict({{"module.fc.weight", pickle::tensor({2, 3}, 1, {1, 2})}}));
  ASSERT_EQ(weights.layers.size(), 1U);
  EXPECT_EQ(weights.layers[0].name, "fc");
  EXPECT_EQ(weights.layers[0].blobs.at(0).values,
            (std::vector<float>{0.02F, 0.04F, 0.06F, 0.03F, 0.05F, 0.07F}));
}

TEST(Checkpoint, ManyTensorsMayShareALargeStorageBetweenOthers) {
  pickle::Entries tensors;
  for (int i = 0; i < 40; ++i) {
    const Code own = pickle::tensor({1});
    tensors.emplace_back(std::to_string(i) + ".weight",
                         replaced_in(own, pickle::text("0"), pickle::text("flat")));
    tensors.emplace_back(std::to_string(i) + ".bias", own);
  }
  std::map<std::string, std::string> files = pickle::files_of(pickle::dict(tensors));
  files["any/data/flat"].resize(4 << 20);
  EXPECT_EQ(pytorch::Checkpoint(zip_of(files), "a.pt").weights().layers.size(), 40U);
}

TEST(Checkpoint, BinsThatAreNotJustNumberedKeepTheirFilter) {
  const Code state =
      pickle::dict({{"model.model.9.dfl.conv.weight", pickle::tensor({1, 4, 1, 1})}});
  EXPECT_EQ(weights_of_pickle(state).layers.at(0).name, "model.9.dfl.conv");
}

TEST(Checkpoint, TheEmaComesBeforeTheModel) {
  const auto state = [](Index offset) {
    return pickle::dict({{"a.weight", pickle::tensor({1}, offset)}});
  };
  const auto first_value = [](const pickle::Entries& entries) {
    return weights_of_pickle(pickle::dict(entries)).layers.at(0).blobs.at(0).values.at(0);
  };
  EXPECT_EQ(first_value({{"model", state(0)}, {"ema", state(1)}}), 0.02F);
  EXPECT_EQ(first_value({{"model", state(0)}, {"ema", "N"}}), 0.01F);
  EXPECT_EQ(first_value({{"model", pickle::text("resnet")}, {"state_dict", state(2)}}), 0.03F);
  EXPECT_EQ(
      first_value({{"model", state(0)}, {"ema", pickle::dict({{"decay", pickle::real(0.9)}})}}),
      0.01F);
  EXPECT_TRUE(mentions(fault_of_pickle(pickle::dict({{"net", state(0)}})), {"`state_dict`"}));
}

TEST(Checkpoint, AWholeModelSaysItsEpsilon) {
  const Code norm =
      pickle::module("torch.nn.BatchNorm2d", {{"eps", pickle::real(0.5)}}, {},
                     {{"running_mean", pickle::tensor({1})}, {"running_var", pickle::tensor({1})}});
  EXPECT_EQ(weights_of_pickle(pickle::module("mine.Net", {}, {{"bn", norm}})).layers.at(0).epsilon,
            0.5F);
}

TEST(Checkpoint, NothingInItIsRun) {
  const ScratchFolder scratch;
  const Code command = pickle::call("os", "system", {pickle::text("touch ran")});
  const Code value = pickle::dict({{"a.weight", pickle::tensor({1})}, {"hook", command}});
  EXPECT_EQ(weights_of_pickle(value).layers.size(), 1U);
  EXPECT_FALSE(std::filesystem::exists("ran"));
}

TEST(Checkpoint, SizeAndNestingHaveLimits) {
  EXPECT_TRUE(mentions(fault_of_pickle(std::string(1001, '(')), {"deeper than 1000"}));
  EXPECT_TRUE(mentions(fault_of_pickle(std::string(2'000'001, 'N')), {"2000000 values"}));
  const auto with_tensor = [](const Code& tensor) {
    return fault_of_pickle(pickle::dict({{"a.weight", tensor}}));
  };
  EXPECT_TRUE(mentions(with_tensor(pickle::tensor({20'000, 20'000}, 0, {0, 0})),
                       {"`a.weight`", "many times the size"}));
  for (const Code& tensor :
       {pickle::tensor({401}), pickle::tensor({1}, -1), pickle::tensor({2}, 0, {-1}),
        pickle::tensor({1 << 29, 1 << 29, 1 << 29}, 0, {0, 0, 0})})
    EXPECT_TRUE(mentions(with_tensor(tensor), {"`a.weight`", "does not fit its storage"}));

  // The module is remembered as value 1, and is its own child.
  const Code endless = pickle::call("torch.nn", "Sequential", {}) + "q\1" +
                       pickle::dict({{"_modules", pickle::dict({{"0", "h\1"}})}}) + "b";
  EXPECT_TRUE(mentions(fault_of_pickle(endless), {"deeper than 32"}));
  // Children that are the state of their dict would be found, and not counted.
  const Code hidden =
      pickle::call("ultralytics.nn.tasks", "DetectionModel", {}) +
      pickle::dict({{"_modules", "}" + pickle::dict({{"model", pickle::integer(1)}}) + "b"}}) + "b";
  EXPECT_TRUE(mentions(fault_of_net(hidden), {"not their net"}));
}

TEST(Checkpoint, ADamagedFileOrAnotherKindIsNamed) {
  const ScratchFolder scratch;
  const auto fault = [](const std::string& bytes) {
    return error_of([&] { read_weights(put("a.pt", bytes)); });
  };
  std::map<std::string, std::string> files = pickle::files_of(pickle::small_yolo());
  std::string whole = zip_of(files);
  EXPECT_TRUE(mentions(fault(whole.substr(0, whole.size() / 2)), {"`a.pt`", "cut short"}));
  whole[whole.find("any/data/0") + 20] ^= 1;
  EXPECT_TRUE(mentions(fault(whole), {"`data/0` is missing or damaged"}));
  EXPECT_TRUE(mentions(fault(zip_of({{"photo.jpg", ""}})), {"a zip archive, not weights"}));
  EXPECT_TRUE(mentions(fault("\x80\x02\x8a\x0al\xfc\x9c"), {"before 1.6"}));
  files["any/constants.pkl"];
  EXPECT_TRUE(mentions(fault(zip_of(files)), {"TorchScript"}));
}

TEST(Checkpoint, WhatWouldChangeTheResultIsRefusedByName) {
  const Code yolo = pickle::small_yolo();
  EXPECT_EQ(fault_of_net(yolo), "no error");
  EXPECT_TRUE(mentions(fault_of_net(pickle::small_yolo("ultralytics.nn.modules.block.A2C2f")),
                       {"`model.1`", "A2C2f", "does not know"}));
  EXPECT_TRUE(mentions(fault_of_net(pickle::small_yolo("my_blocks.C2f")), {"my_blocks.C2f"}));
  EXPECT_TRUE(mentions(fault_of_net(replaced_in(yolo, pickle::text("m"), pickle::text("cbam"))),
                       {"`model.1`", "`cbam`"}));
  EXPECT_TRUE(
      mentions(fault_of_net(replaced_in(yolo, "ReLU6", "PReLU")), {"`model.0.act`", "PReLU"}));
  EXPECT_TRUE(
      mentions(fault_of_net(replaced_in(yolo, "DetectionModel", "PoseModel")), {"PoseModel"}));
  const Code two = pickle::integer(2);
  EXPECT_TRUE(mentions(fault_of_net(replaced_in(yolo, two + two, two + pickle::integer(1))),
                       {"`model.0.conv`", "`stride`", "height and width"}));
}

TEST(Checkpoint, AKnownBlockWithWeightsOfItsOwnIsRefused) {
  const auto fault = [](const pickle::Entries& children, const pickle::Entries& parameters) {
    const Code join = pickle::module("ultralytics.nn.modules.conv.Concat",
                                     {{"f", pickle::integer(-1)}}, children, parameters);
    return fault_of_net(pickle::module(
        "ultralytics.nn.tasks.DetectionModel", {},
        {{"model", pickle::module("torch.nn.Sequential", {}, {{"0", join}, {"1", join}})}}));
  };
  EXPECT_TRUE(mentions(fault({}, {{"w", pickle::tensor({2})}}), {"`model.0`", "know: `w`"}));
  EXPECT_TRUE(mentions(fault({{"gate", pickle::module("torch.nn.Sigmoid", {})}}, {}),
                       {"`model.0`", "know: `gate`"}));
}

TEST(Checkpoint, AnyChangeOfItsPickleGivesANetOrAnError) {
  const Code yolo = pickle::small_yolo();
  int refused = 0;
  for (int seed = 0; seed < 300; ++seed) {
    const Random random(seed);
    Code changed = yolo;
    changed[random.below(0, std::ssize(yolo))] = static_cast<char>(random.below(1, 256));
    refused +=
        fault_of_net(changed) != "no error" || fault_of_pickle(changed) != "no error" ? 1 : 0;
  }
  EXPECT_GT(refused, 50);
  EXPECT_LT(refused, 300);
}

}  // namespace
}  // namespace lungo::test

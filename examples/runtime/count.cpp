// count MODEL WIDTH HEIGHT FRAME...: counts the objects in raw RGB frames, each in its own thread.
#include <fstream>
#include <future>
#include <iostream>
#include <lungo/predictor.hpp>

int main(int argc, char** argv) try {
  if (argc < 5) throw lungo::Error("usage: count MODEL WIDTH HEIGHT FRAME...");
  lungo::Predictor predictor(argv[1]);
  const auto detect = [&](const char* frame) {
    std::ifstream file(frame, std::ios::binary);
    const std::vector<std::uint8_t> pixels(std::istreambuf_iterator<char>(file), {});
    return predictor.predict({pixels, std::stoi(argv[2]), std::stoi(argv[3])});
  };
  std::vector<std::future<lungo::Prediction>> results;
  for (int i = 4; i < argc; ++i) results.push_back(std::async(std::launch::async, detect, argv[i]));
  for (auto& result : results) std::cout << result.get().objects.size() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
